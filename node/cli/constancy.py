"""`rhonode qa`."""

from typing import Annotated

import typer

from node.cli.options import DEFAULT_HOME, HomeFolder, Limit, open_home, signed
from node.cli.printing import print_records
from node.cli.terminal import AsJson

app = typer.Typer(no_args_is_help=True, help="Compare phantom scans with the calibration, and trend them.")


@app.command()
def add(
    name: str,
    patient_id: Annotated[
        str, typer.Option(metavar="PATTERN", help="The phantom's patient ID. Wildcards * and ?.")
    ],
    calibration: Annotated[str, typer.Option(help="Default: the one that fits the scan.")] = "",
    limit_percent: Annotated[
        float | None, typer.Option(help="The drift in electron density that raises an alert. Default: 1.")
    ] = None,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Add a QA rule. Scans under this patient ID are measured, and never become cases."""
    from node.constancy.rules import add_qa_rule

    fields = {"name": name, "patient_pattern": patient_id, "calibration_name": calibration}
    add_qa_rule(open_home(home), fields | {"limit_percent": limit_percent}, signed())
    typer.echo(f"Added the QA rule {name}.")


@app.command("list")
def list_rules(as_json: AsJson = False, home: HomeFolder = DEFAULT_HOME) -> None:
    """List the QA rules."""
    from node.constancy.rules import list_qa_rules

    print_records("rules", list_qa_rules(open_home(home)), as_json=as_json)


@app.command()
def remove(name: str, home: HomeFolder = DEFAULT_HOME) -> None:
    """Remove a QA rule. Its trend stays."""
    from node.constancy.rules import remove_qa_rule

    remove_qa_rule(open_home(home), name, signed())
    typer.echo(f"Removed the QA rule {name}.")


@app.command()
def trend(
    calibration: Annotated[str, typer.Option(help="Only scans compared with this calibration.")] = "",
    limit: Limit = None,
    as_json: AsJson = False,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """List the phantom scans and their drift, newest first. --json gives every insert."""
    from node.constancy.trend import list_constancy

    scans = list_constancy(open_home(home), calibration=calibration, limit=limit)
    columns = ("scanned_at", "calibration", "state", "drift_percent", "worst_insert", "software", "problems")
    print_records("scans", scans, as_json=as_json, columns=columns)
