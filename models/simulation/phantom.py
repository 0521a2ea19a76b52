"""A simulated calibration phantom: tissue inserts in a water cylinder, scanned as the patients are."""

import csv
from pathlib import Path

import numpy as np

from conversion.grid import Grid
from conversion.physics import tissues as reference
from conversion.physics.elements import ELEMENTS
from conversion.physics.material import AIR, WATER
from conversion.terms import Role
from conversion.volume import Volume
from models.simulation.ct import scan_ct
from models.simulation.tissue_map import TissueMap, axes_mm

_GRID = Grid((8, 256, 256), (1.4, 1.4, 3.0), (-178.5, -178.5, 0.0))
_RADIUS_MM = 160.0
_INSERT_RADIUS_MM = 14.0
_INSERTS = (
    reference.ADIPOSE,
    reference.CORTICAL_BONE,
    reference.MUSCLE,
    reference.LUNG,
    reference.SPONGIOSA,
    reference.LIVER,
    reference.BONES[15].model_copy(update={"name": "mixed bone"}),
    reference.SKIN,
)
_CENTRES_MM = [
    (round(ring_mm * np.cos(angle), 1), round(ring_mm * np.sin(angle), 1))
    for ring_mm, angle in zip((110, 65) * 4, np.linspace(0, 2 * np.pi, 8, endpoint=False), strict=True)
]


def scan_phantom() -> dict[Role, Volume]:
    """The twin-beam pair."""
    x, y, _ = axes_mm(_GRID)
    labels = (np.hypot(x, y) < _RADIUS_MM).astype(np.uint8)
    for label, (centre_x, centre_y) in enumerate(_CENTRES_MM, start=2):
        labels[np.hypot(x - centre_x, y - centre_y) < _INSERT_RADIUS_MM] = label
    phantom = TissueMap(np.broadcast_to(labels, _GRID.shape), np.zeros(_GRID.shape, np.uint8), _GRID)
    palette = [(material, material) for material in (AIR, WATER, *_INSERTS)]
    rng = np.random.default_rng(0)
    return {role: scan_ct(phantom, palette, role, rng) for role in (Role.CT_LOW, Role.CT_HIGH)}


def write_inserts(path: Path) -> None:
    """The table that `rhonode calibrate` reads."""
    symbols = [symbol for symbol in ELEMENTS if any(symbol in insert.composition for insert in _INSERTS)]
    with path.open("x", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["name", "x_mm", "y_mm", "radius_mm", "density_g_cm3", "spr", *symbols])
        for insert, centre_mm in zip(_INSERTS, _CENTRES_MM, strict=True):
            figures = [*centre_mm, _INSERT_RADIUS_MM, insert.density_g_cm3, insert.spr]
            percents = [insert.composition.get(symbol, 0) for symbol in symbols]
            table.writerow([insert.name, *(f"{figure:.5g}" for figure in (*figures, *percents))])
