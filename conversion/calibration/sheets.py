"""Finds a table in a CSV file or workbook, as people really save them."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from math import isfinite
from pathlib import Path
from unicodedata import normalize
from zipfile import BadZipFile, ZipFile

from conversion.errors import InputError

MAX_TABLE_BYTES = 5_000_000
MAX_ROWS = 200
_MAX_COLUMNS = 100
_MAX_SHEET_ROWS = 2000
_DRESSING = re.compile(r"^'|(%|mm|g/cm3|HU)$")

Cells = list[list[str]]


@dataclass(frozen=True)
class Row:
    """`cells` are by column key. `place` tells a user where the row is."""

    cells: Mapping[str, str]
    place: str

    def number(self, column: str, *, default: float | None = None) -> float:
        text = self.cells.get(column, "")
        if default is not None and text in ("", "-", "\N{EN DASH}"):
            return default
        # No figure in these tables reaches a thousand and has decimals too, so a comma is a decimal mark.
        spelt = normalize("NFKC", text).replace(",", ".").replace("\N{MINUS SIGN}", "-")
        try:
            if isfinite(value := float(_DRESSING.sub("", spelt))):
                return value
        except ValueError:
            pass
        raise InputError(f"{self.place}: {column} is {text!r}, which is not a number. Enter one.")


def read_table(path: Path, columns: Mapping[str, Collection[str]], required: Collection[str]) -> list[Row]:
    """The rows under the first header that has all `required` columns, in any sheet.

    `columns` gives each key its other spellings, in lower case without spaces or punctuation.
    """
    keys = {spelling: key for key, others in columns.items() for spelling in (_spelling(key), *others)}
    missing = list(required)
    for label, cells in _sheets(path):
        for index, line in enumerate(cells):
            header = [keys.get(_spelling(cell)) for cell in line]
            missing = min(missing, [key for key in required if key not in header], key=len)
            if not missing:
                return _rows(label, header, cells, index)
    raise InputError(f"{path} has no header row with the columns {', '.join(missing)}. Add or rename them.")


def _spelling(heading: str) -> str:
    """Without case, punctuation, or the energy that an SPR is given for."""
    letters = re.sub(r"[^a-z0-9]", "", normalize("NFKC", heading).lower())
    return re.sub(r"(at)?\d+mev$", "", letters)


def _rows(label: str, header: list[str | None], cells: Cells, header_index: int) -> list[Row]:
    if repeated := sorted({key for key in header if key and header.count(key) > 1}):
        raise InputError(f"{label} has more than one column for {', '.join(repeated)}. Keep one.")
    rows = []
    for number, line in enumerate(cells[header_index + 1 :], start=header_index + 2):
        # Any other line is a note, a subheading, the header again or its units.
        if sum(map(bool, line)) > 1 and any(re.match(r"\W*\d", cell) for cell in line):
            values = {key: cell for key, cell in zip(header, line, strict=False) if key}
            rows.append(Row(values, f"{label}, row {number}"))
    if not 0 < len(rows) <= MAX_ROWS:
        raise InputError(f"{label} has {len(rows)} rows under its header. Give 1 to {MAX_ROWS} inserts.")
    return rows


def _sheets(path: Path) -> Iterator[tuple[str, Cells]]:
    """Each sheet of a workbook, or a text file as each separator would split it."""
    try:
        _refuse_large(path, path.stat().st_size)
        if path.suffix.lower() == ".xlsx":
            yield from _workbook_sheets(path)
            return
        from charset_normalizer import from_path

        text = str(from_path(path).best() or "")
        for separator in ",;\t|":
            lines = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
            yield str(path), [[cell.strip() for cell in line] for line in lines]
    except (OSError, BadZipFile, KeyError, SyntaxError, csv.Error) as error:
        raise InputError(f"{path} cannot be read ({error}). Save it again as CSV or xlsx.") from error


def _workbook_sheets(path: Path) -> list[tuple[str, Cells]]:
    from openpyxl import load_workbook

    with ZipFile(path) as archive:
        _refuse_large(path, sum(member.file_size for member in archive.infolist()))
    sheets = []
    for sheet in load_workbook(path, data_only=True).worksheets:
        lines = sheet.iter_rows(
            max_row=min(sheet.max_row, _MAX_SHEET_ROWS), max_col=_MAX_COLUMNS, values_only=True
        )
        cells = [["" if cell is None else str(cell).strip() for cell in line] for line in lines]
        sheets.append((f"{path}, sheet {sheet.title}", cells))
    return sheets


def _refuse_large(path: Path, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise InputError(
            f"{path} holds {size:,} bytes, and the limit is {MAX_TABLE_BYTES:,}. Give only the insert table."
        )
