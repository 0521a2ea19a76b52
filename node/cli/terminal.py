"""How commands talk to the terminal. Users' text is never read as markup."""

import json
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


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], *, title: str = "") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(name, overflow="fold") for name in columns), box=box.SIMPLE_HEAD, title=title)
    for row in rows:
        table.add_row(*("" if cell is None else str(cell) for cell in row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        # A pipe has no width, and a folded UID cannot be searched for.
        console.width = 1000
    console.print(table)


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
