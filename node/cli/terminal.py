"""How commands talk to the terminal. Users' text is never read as markup."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from conversion.progress import Progress

EXIT_REFUSED = 2
EXIT_WOULD_HOLD = 3

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def print_json(document: object) -> None:
    typer.echo(json.dumps(document, indent=2, default=str, ensure_ascii=False))


def printable(text: str) -> str:
    """A header's text must not drive the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\u3000" else " " for char in text)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], *, title: str = "") -> None:
    cells = [["" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    (_print_folded if sys.stdout.isatty() else _print_unfolded)(columns, cells, title)


def _print_folded(columns: Sequence[str], rows: Sequence[Sequence[str]], title: str) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(name, overflow="fold") for name in columns), box=box.SIMPLE_HEAD, title=title)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, emoji=False, highlight=False).print(table)


def _print_unfolded(columns: Sequence[str], rows: Sequence[Sequence[str]], title: str) -> None:
    """A pipe has no width, and a folded UID cannot be searched for. Rich would take 1 ms a row over this."""
    widths = [max(map(len, column)) for column in zip(columns, *rows, strict=True)]
    head, *body = (f"  {'   '.join(map(str.ljust, row, widths))}".rstrip() for row in (columns, *rows))
    rule = " " + "─" * (sum(widths) + 3 * len(widths) - 1)
    typer.echo("\n".join([*filter(None, [title]), "", head, rule, *body, ""]))


def print_listing(name: str, records: Sequence[Mapping[str, object]], *, as_json: bool) -> None:
    """Print records as a table, or as `{name: [...]}`."""
    if as_json:
        print_json({name: records})
    elif records:
        print_table([key.replace("_", " ") for key in records[0]], [list(row.values()) for row in records])
    else:
        typer.echo(f"No {name}.")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """One bar on standard error that follows whichever stage reports."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    with progress.Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda stage, done: bar.update(task, description=stage, completed=done)
