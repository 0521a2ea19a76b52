"""`rhonode backup` and `rhonode restore`."""

from pathlib import Path
from typing import Annotated

import typer

from conversion.errors import InputError
from node.cli.options import DEFAULT_HOME, HomeFolder, open_home, signed
from node.cli.terminal import progress_bar

app = typer.Typer()


@app.command()
def backup(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")], home: HomeFolder = DEFAULT_HOME
) -> None:
    """Copy all of the node's state. The node may be running."""
    from node.home import DATABASE_FILE
    from node.upkeep.backup import back_up

    # Opening a mistyped home would make an empty one, and its backup would pass for a good one.
    if not (home.expanduser() / DATABASE_FILE).is_file():
        raise InputError(f"{home} is not a node's home, so there is nothing to back up. Check --home.")
    with progress_bar() as progress:
        manifest = back_up(open_home(home), folder, signed(), progress)
    typer.echo(f"Backed up {len(manifest.sha256)} files to {folder}.")


@app.command()
def restore(
    folder: Annotated[Path, typer.Argument(help="A folder that `rhonode backup` wrote.")],
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Make a home from a backup, checking every file. The home must be new or empty."""
    from node.records import timestamp
    from node.upkeep.backup import restore

    with progress_bar() as progress:
        manifest = restore(folder, home.expanduser(), signed(), progress)
    typer.echo(f"Restored {home} to its state of {timestamp(manifest.made_at)}.")
    typer.echo("Before `rhonode serve`, look through `rhonode case list` for cases that have ended since.")
