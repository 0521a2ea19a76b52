"""`rhonode doctor`."""

from dataclasses import asdict

import typer

from node.cli.options import DEFAULT_HOME, HomeFolder
from node.cli.terminal import AsJson, print_json

EXIT_PROBLEM_FOUND = 1
_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}

app = typer.Typer()


@app.command()
def doctor(as_json: AsJson = False, home: HomeFolder = DEFAULT_HOME) -> None:
    """Check settings, disk, ports, models and destinations, and say how to mend what is wrong."""
    from node.monitoring.doctor import examine_thoroughly
    from node.monitoring.finding import Grade

    findings = examine_thoroughly(home)
    if as_json:
        print_json({"findings": [asdict(finding) for finding in findings]})
    else:
        for finding in findings:
            typer.secho(f"{finding.grade:9}", fg=_COLOURS[finding.grade], nl=False)
            typer.echo(f"{finding.subject:14}{finding.message}")
    if any(finding.grade is Grade.PROBLEM for finding in findings):
        raise typer.Exit(EXIT_PROBLEM_FOUND)
