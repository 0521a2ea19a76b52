"""What the administrative commands share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from conversion.errors import InputError
from node.cli.terminal import print_json, print_listing

if TYPE_CHECKING:
    from node.home import Home
    from node.records import Signature

By = Annotated[str, typer.Option("--by", metavar="NAME", help="Who takes this decision.")]
Reason = Annotated[str, typer.Option("--reason", help="Why, for the audit trail.")]
OptionalBy = Annotated[
    str | None, typer.Option("--by", metavar="NAME", help="Who takes this decision. Default: the login name.")
]
Limit = Annotated[int | None, typer.Option(min=1, max=10**9, help="List only the newest so many.")]

SERIES_COLUMNS = ("volume", "description", "role", "acquired_at", "slices", "used", "reason", "series_uid")


def open_home(folder: Path) -> "Home":
    from node.home import Home

    return Home(folder)


def signed(by: str | None = None, reason: str = "") -> "Signature":
    from node.records import Signature

    return Signature.of_login(reason) if by is None else Signature(by, reason)


def print_records(
    name: str, records: Sequence[Mapping[str, object]], *, as_json: bool, columns: Sequence[str] = ()
) -> None:
    """JSON has every field. The table has `columns`, or every field if none are named."""
    if not as_json:
        records = [{key: _as_text(record[key]) for key in columns or record} for record in records]
    print_listing(name, records, as_json=as_json)


def print_record(record: Mapping[str, object], *, as_json: bool) -> None:
    if as_json:
        print_json(record)
        return
    width = max(map(len, record))
    for key, value in record.items():
        if text := _as_text(value):
            typer.echo(f"{key.replace('_', ' '):{width}}  {text}")


def write_text(text: str, file: Path | None) -> None:
    """To a new file, or to standard output."""
    if file is None:
        typer.echo(text, nl=False)
        return
    try:
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except OSError as error:
        raise InputError(f"Cannot create {file}: {error.strerror}. Name a new file.") from error


def _as_text(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:g}"
        case list() | tuple():
            return ", ".join(map(_as_text, value))
        case dict():
            return "; ".join(f"{key}: {text}" for key, item in value.items() if (text := _as_text(item)))
    # A header's text must not drive the terminal.
    return "".join(char if char.isprintable() or char == "\u3000" else " " for char in str(value))
