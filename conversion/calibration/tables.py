"""Reads a phantom's insert table, and the workbook of the ESTRO/EPTN guide to CT calibration."""

from collections.abc import Sequence
from itertools import combinations
from math import hypot
from pathlib import Path
from typing import Literal

from conversion.calibration.curve import Sample
from conversion.calibration.documents import Insert
from conversion.calibration.sheets import Row, read_table
from conversion.errors import InputError
from conversion.physics.elements import ELEMENTS
from conversion.physics.material import Material

PhantomSize = Literal["head", "body", "average"]

_NAME = {"name": ("insertname", "insert", "material")}
_MATERIAL_COLUMNS = {
    **_NAME,
    "density_g_cm3": ("density", "massdensity", "massdensitygcm3", "densitygcc", "densitygml"),
    "spr": ("sprmeasured", "measuredspr", "rsp", "rspmeasured", "measuredrsp", "stoppingpowerratio"),
    **{symbol: (f"{symbol.lower()}percent", f"{symbol.lower()}wt") for symbol in ELEMENTS},
}
_LAYOUT_COLUMNS = {"x_mm": ("x",), "y_mm": ("y",), "radius_mm": ("radius", "rmm")}
_CT_NUMBER_COLUMNS = {**_NAME, "CT number (Head)": (), "CT number (Body)": ()}
_MATERIAL_REQUIRED = ("name", "density_g_cm3", "H", "O")
_MAX_DENSITY_G_CM3 = 3.0
_RADII_MM = (3.0, 50.0)


def find_table(folder: Path, stems: Sequence[str] = ("inserts",)) -> Path:
    """The one CSV or xlsx file of such a name in a scan's folder."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give one that holds a phantom scan and its inserts.csv.")
    found = [
        path
        for path in sorted(folder.iterdir())
        if path.stem.lower() in stems and path.suffix.lower() in (".csv", ".xlsx")
    ]
    if len(found) != 1:
        names = " and ".join(path.name for path in found) or f"no {stems[0]}.csv or {stems[0]}.xlsx"
        raise InputError(f"{folder} holds {names}. Put one table of the phantom's inserts there.")
    return found[0]


def read_inserts(path: Path) -> list[Insert]:
    """Name, centre, radius, density, SPR (optional) and each element's share of the mass."""
    inserts = []
    for row in read_table(path, _MATERIAL_COLUMNS | _LAYOUT_COLUMNS, (*_MATERIAL_REQUIRED, *_LAYOUT_COLUMNS)):
        material, spr = _material(row)
        layout = {column: row.number(column) for column in _LAYOUT_COLUMNS}
        if not _RADII_MM[0] <= layout["radius_mm"] <= _RADII_MM[1]:
            raise InputError(
                f"{row.place}: the radius is {layout['radius_mm']:g} mm. "
                f"Give one from {_RADII_MM[0]:g} to {_RADII_MM[1]:g}, in millimetres."
            )
        inserts.append(Insert(material=material, spr=spr, **layout))
    for one, other in combinations(inserts, 2):
        if hypot(one.x_mm - other.x_mm, one.y_mm - other.y_mm) < 0.9 * (one.radius_mm + other.radius_mm):
            raise InputError(
                f"In {path}, {one.material.name!r} and {other.material.name!r} overlap. "
                "Give each insert once, with its centre and radius in millimetres."
            )
    return inserts


def read_workbook(path: Path, size: PhantomSize) -> list[Sample]:
    """The inserts of the guide's workbook, with their CT numbers in that size of phantom."""
    sizes = [f"CT number ({name.title()})" for name in (("head", "body") if size == "average" else (size,))]
    inserts = (_material(row) for row in read_table(path, _MATERIAL_COLUMNS, _MATERIAL_REQUIRED))
    by_name = {material.name.casefold(): (material, spr) for material, spr in inserts}
    samples = []
    for row in read_table(path, _CT_NUMBER_COLUMNS, ("name", *sizes)):
        name = row.cells["name"]
        if name.casefold() not in by_name:
            raise InputError(f"{row.place}: no insert is called {name!r}. Use the same names in both sheets.")
        samples.append(Sample(*by_name[name.casefold()], sum(map(row.number, sizes)) / len(sizes)))
    return samples


def _material(row: Row) -> tuple[Material, float]:
    """The material and its SPR: the measured one, or else that of its composition."""
    density = row.number("density_g_cm3")
    if not 0 < density <= _MAX_DENSITY_G_CM3:
        raise InputError(
            f"{row.place}: the density is {density:g}. "
            f"Give it in g/cm3, up to {_MAX_DENSITY_G_CM3:g}, and leave metal inserts out."
        )
    shares = {symbol: row.number(symbol, default=0.0) for symbol in ELEMENTS}
    total = sum(shares.values())
    whole = 1 if total < 10 else 100
    if abs(total / whole - 1) > 0.015 or min(shares.values()) < 0:
        raise InputError(
            f"{row.place}: the elements add up to {total:g}. Give shares of mass that add up to 100 or 1, "
            f"of the elements {', '.join(ELEMENTS)}."
        )
    percent = {symbol: round(share * 100 / whole, 6) for symbol, share in shares.items()}
    name = " ".join(row.cells.get("name", "").split())
    if not name:
        raise InputError(f"{row.place}: the insert has no name. Give it one.")
    material = Material(name=name, density_g_cm3=density, composition=percent)
    spr = row.number("spr", default=round(material.spr, 4))
    if abs(spr - material.spr) > 0.1:
        raise InputError(
            f"{row.place}: the SPR is {spr:g}, but density and composition give {material.spr:.3f}. "
            "Check all three."
        )
    return material, spr
