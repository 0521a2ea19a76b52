"""`rhonode case`."""

from typing import TYPE_CHECKING, Annotated

import typer

from db.states import CaseState
from node.cli.options import DEFAULT_HOME, By, HomeFolder, Limit, OptionalBy, Reason, open_home, signed
from node.cli.printing import SERIES_COLUMNS, print_record, print_records
from node.cli.terminal import AsJson, print_json

if TYPE_CHECKING:
    from node.home import Home

app = typer.Typer(no_args_is_help=True, help="Follow cases, and decide on those that are held.")

CaseId = Annotated[int, typer.Argument(metavar="ID")]
Series = Annotated[
    list[str], typer.Option("--series", metavar="UID...", help="Series UIDs, or numbers from `series list`.")
]
# An option takes one value, so the rest of `--series A B C` arrive as arguments.
MoreSeries = Annotated[list[str] | None, typer.Argument(hidden=True, metavar="UID")]


@app.command("list")
def list_cases(
    state: CaseState | None = None,
    patient: Annotated[str, typer.Option(help="Part of a patient's ID or name.")] = "",
    model: Annotated[str, typer.Option(help="Only cases with a result of this model.")] = "",
    calibration: Annotated[str, typer.Option(help="Only cases with a result of this calibration.")] = "",
    limit: Limit = None,
    as_json: AsJson = False,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """List cases, newest first."""
    from node.cases.views import list_cases

    cases = list_cases(
        open_home(home), state=state, search=patient, model=model, calibration=calibration, limit=limit
    )
    print_records(
        "cases", cases, as_json=as_json, columns=("id", "state", "patient_id", "rule", "since", "reason")
    )


@app.command()
def show(case_id: CaseId, as_json: AsJson = False, home: HomeFolder = DEFAULT_HOME) -> None:
    """Show a case's series and why each is used or not, its checks, deliveries and history."""
    from node.cases.views import describe_case

    case = describe_case(open_home(home), case_id)
    if as_json:
        print_json(case)
        return
    series, results, alerts, history = (case.pop(key) for key in ("series", "results", "alerts", "history"))
    done = case.pop("stage_done")
    print_record(case | {"stage": case["stage"] and f"{case['stage']}, {done:.0%}"}, as_json=False)
    print_records("series", series, as_json=False, columns=SERIES_COLUMNS)
    for result in results:
        checks, deliveries = result.pop("checks"), result.pop("deliveries")
        print_record(result, as_json=False)
        print_records("checks", checks, as_json=False, columns=("name", "passed", "reason"))
        print_records("deliveries", deliveries, as_json=False)
    if alerts:
        print_records("alerts", alerts, as_json=False, columns=("id", "raised_at", "kind", "message"))
    if history:
        print_records("history", history, as_json=False, columns=("at", "by", "action", "reason"))


@app.command()
def release(
    case_id: CaseId,
    by: By,
    reason: Reason,
    version: Annotated[
        int | None, typer.Option(help="Refuse unless this is still the newest result.")
    ] = None,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Send a held result, on your responsibility."""
    from node.cases.decisions import release_case

    release_case(open_home(home), case_id, signed(by, reason), version=version)
    typer.echo(f"Released case {case_id}.")


@app.command()
def reject(case_id: CaseId, by: By, reason: Reason, home: HomeFolder = DEFAULT_HOME) -> None:
    """End a case. Nothing more of it is sent."""
    from node.cases.decisions import reject_case

    reject_case(open_home(home), case_id, signed(by, reason))
    typer.echo(f"Rejected case {case_id}.")


@app.command()
def retry(
    case_id: CaseId, by: OptionalBy = None, reason: Reason = "", home: HomeFolder = DEFAULT_HOME
) -> None:
    """Try again the processing or the deliveries that failed."""
    from node.cases.decisions import retry_case

    retry_case(open_home(home), case_id, signed(by, reason))
    typer.echo(f"Case {case_id} will be tried again.")


@app.command()
def rerun(
    case_id: CaseId, by: OptionalBy = None, reason: Reason = "", home: HomeFolder = DEFAULT_HOME
) -> None:
    """Make a new result under today's rule, model and calibration. It supersedes the last."""
    from node.cases.decisions import rerun_case

    rerun_case(site := open_home(home), case_id, signed(by, reason))
    _print_state(site, case_id)


@app.command()
def choose(
    case_id: CaseId,
    series: Series,
    more_series: MoreSeries = None,
    by: OptionalBy = None,
    reason: Reason = "",
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Say which series a case is to use."""
    from node.cases.decisions import choose_series

    choose_series(site := open_home(home), case_id, [*series, *(more_series or ())], signed(by, reason))
    _print_state(site, case_id)


@app.command()
def create(
    rule: Annotated[str, typer.Option()],
    series: Series,
    more_series: MoreSeries = None,
    by: OptionalBy = None,
    reason: Reason = "",
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Apply a rule to these series, whatever its conditions and time window say."""
    from node.cases.decisions import create_case

    site = open_home(home)
    _print_state(site, create_case(site, rule, [*series, *(more_series or ())], signed(by, reason)))


def _print_state(home: "Home", case_id: int) -> None:
    from node.cases.views import describe_case

    case = describe_case(home, case_id)
    typer.echo(f"Case {case_id} is {case['state']}. {case['reason']}")
