"""Prints the node's records."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import typer

from conversion.errors import InputError
from node.cli.terminal import print_json, print_listing, printable

SERIES_COLUMNS = ("volume", "description", "role", "acquired_at", "slices", "used", "reason", "series_uid")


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
            typer.echo(f"{key.replace('_', ' '):{width}}  {printable(text)}")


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
    return str(value)
