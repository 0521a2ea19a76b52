"""The commands that run and administer a node."""

import typer

from node.cli import (
    backup,
    cases,
    commissioning,
    constancy,
    doctor,
    intake,
    peers,
    records,
    rules,
    series,
    serve,
    status,
    users,
)

app = typer.Typer()
app.add_typer(serve.app)
app.add_typer(status.app)
app.add_typer(intake.app)
app.add_typer(peers.source, name="source")
app.add_typer(peers.destination, name="destination")
app.add_typer(rules.app, name="rule")
app.add_typer(cases.app, name="case")
app.add_typer(series.app, name="series")
app.add_typer(commissioning.model, name="model")
app.add_typer(commissioning.calibration, name="calibration")
app.add_typer(constancy.app, name="qa")
app.add_typer(records.alert, name="alert")
app.add_typer(records.app)
app.add_typer(users.app, name="user")
app.add_typer(backup.app)
app.add_typer(doctor.app)
