"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_HOME = Path.home() / ".rhonode"

HomeFolder = Annotated[
    Path, typer.Option("--home", envvar="RHONODE_HOME", file_okay=False, help="The node's state folder.")
]
OutFolder = Annotated[Path, typer.Option("--out", file_okay=False, help="The folder to write to.")]
