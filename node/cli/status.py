"""`rhonode status`."""

import typer

from db.states import UNFINISHED
from node.cli.options import DEFAULT_HOME, HomeFolder, open_home
from node.cli.printing import print_records
from node.cli.terminal import AsJson, print_json

app = typer.Typer()


@app.command()
def status(as_json: AsJson = False, home: HomeFolder = DEFAULT_HOME) -> None:
    """Count what is stored, and list the cases that are not finished."""
    from node.cases.views import case_states, node_status
    from node.monitoring.counts import count_cases, count_instances, count_open_alerts

    site = open_home(home)
    if as_json:
        print_json(node_status(site))
        return
    cases = ", ".join(f"{count} {state}" for state, count in count_cases(site).items() if count)
    typer.echo(f"Instances: {count_instances(site)}\nCases: {cases or 'none'}")
    if alerts := sum(count_open_alerts(site).values()):
        typer.echo(f"Open alerts: {alerts}. See `rhonode alert list`.")
    if unfinished := case_states(site, UNFINISHED):
        print_records("cases", unfinished, as_json=False)
