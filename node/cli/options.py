"""Options that several commands share, and what they stand for."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from node.audit import Signature
    from node.home import Home

DEFAULT_HOME = Path.home() / ".rhonode"

HomeFolder = Annotated[
    Path, typer.Option("--home", envvar="RHONODE_HOME", file_okay=False, help="The node's state folder.")
]
OutFolder = Annotated[Path, typer.Option("--out", file_okay=False, help="The folder to write to.")]
By = Annotated[str, typer.Option("--by", metavar="NAME", help="Who takes this decision.")]
Reason = Annotated[str, typer.Option("--reason", help="Why, for the audit trail.")]
OptionalBy = Annotated[
    str | None, typer.Option("--by", metavar="NAME", help="Who takes this decision. Default: the login name.")
]
Limit = Annotated[int | None, typer.Option(min=1, max=10**9, help="List only the newest so many.")]


def open_home(folder: Path) -> "Home":
    from node.home import Home

    return Home(folder)


def signed(by: str | None = None, reason: str = "") -> "Signature":
    from node.audit import Signature

    return Signature.of_login(reason) if by is None else Signature(by, reason)
