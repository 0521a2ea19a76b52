"""The `rhonode` command."""

import atexit
import gc
import os
import sqlite3
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from conversion.errors import InputError
from node.cli import (
    admin,
    calibration,
    demo,
    density_models,
    inspection,
    offline,
    ranges,
    registration,
    sct_models,
)
from node.cli.terminal import EXIT_REFUSED

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    # Rich's help and tracebacks are slow to import, and its tracebacks can show patient data.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"rhonode {version('rhonode')}")
        raise typer.Exit


@app.callback()
def rhonode(
    home: Annotated[
        Path | None, typer.Option(help="The node's state folder. Default: RHONODE_HOME, or ~/.rhonode.")
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Density, stopping power and synthetic CT for proton therapy, over DICOM."""
    if home is not None:
        # Each command reads its own --home from this variable, so the option works in both places.
        os.environ["RHONODE_HOME"] = str(home)


for commands in (demo, admin, inspection, registration, calibration, offline, ranges):
    app.add_typer(commands.app)

train = typer.Typer(no_args_is_help=True, help="Train a model.")
evaluate = typer.Typer(no_args_is_help=True, help="Score a model against known truth.")
for product in (density_models, sct_models):
    train.add_typer(product.train)
    evaluate.add_typer(product.evaluate)
app.add_typer(train, name="train")
app.add_typer(evaluate, name="evaluate")


def main() -> None:
    # Python's last search for garbage would take a sixth of a short command's time.
    atexit.register(gc.freeze)
    try:
        app()
    except InputError as error:
        _refuse(str(error))
    except Exception as error:
        # SQLAlchemy wraps it, and is too slow to import for every command.
        if not isinstance(cause := getattr(error, "orig", error), sqlite3.OperationalError):
            raise
        _refuse(f"The node's database cannot be used: {cause}. Mend that, and try again.")


def _refuse(message: str) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    raise SystemExit(EXIT_REFUSED) from None
