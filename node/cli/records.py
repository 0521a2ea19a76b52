"""`rhonode alert` and `rhonode audit`."""

from typing import Annotated

import typer

from node.cli.options import DEFAULT_HOME, HomeFolder, Limit, OptionalBy, Reason, open_home, signed
from node.cli.printing import print_records
from node.cli.terminal import AsJson

app = typer.Typer()
alert = typer.Typer(no_args_is_help=True, help="What needs someone's attention.")


@alert.command("list")
def list_alerts(
    everything: Annotated[bool, typer.Option("--all", help="Include those that are closed.")] = False,
    as_json: AsJson = False,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """List the open alerts, newest first."""
    from node.alerts import list_alerts

    print_records("alerts", list_alerts(open_home(home), acknowledged_too=everything), as_json=as_json)


@alert.command()
def acknowledge(
    alert_id: Annotated[int, typer.Argument(metavar="ID", min=1, max=10**15)],
    by: OptionalBy = None,
    reason: Reason = "",
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Close an alert that has been dealt with."""
    from node.alerts import acknowledge_alert

    acknowledge_alert(open_home(home), alert_id, signed(by, reason))
    typer.echo(f"Closed alert {alert_id}.")


@app.command()
def audit(limit: Limit = None, as_json: AsJson = False, home: HomeFolder = DEFAULT_HOME) -> None:
    """List who changed, approved, released or rejected what, newest first."""
    from node.audit import list_audit

    entries = list_audit(open_home(home), limit=limit)
    print_records("entries", entries, as_json=as_json, columns=("at", "by", "action", "subject", "reason"))
