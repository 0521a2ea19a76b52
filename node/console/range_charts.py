"""The range map as coloured cells, for the case page to draw."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from node.pipeline.summary import RangeMap

_FIGURES = {
    "r80_mm": ("Range R80", "viridis"),
    "wet_mm": ("Water-equivalent thickness", "viridis"),
    "sigma_mm": ("Predicted error, 1 SD", "magma"),
    "difference_mm": ("CT minus sCT", "coolwarm"),
}
_BAR_STEPS = 32


@dataclass(frozen=True)
class Cell:
    """Row 0 is nearest the head. A spot without a value has no colour."""

    column: int
    row: int
    colour: str
    label: str


@dataclass(frozen=True)
class RangeChart:
    title: str
    cells: list[Cell]
    low_mm: float
    high_mm: float
    bar: list[str]


def range_charts(range_map: RangeMap) -> list[RangeChart]:
    """A beam's-eye view of each figure that the map has."""
    spots = range_map.spots
    columns = np.unique([spot.u_mm for spot in spots], return_inverse=True)[1].tolist()
    rows = np.unique([-spot.v_mm for spot in spots], return_inverse=True)[1].tolist()
    charts = []
    for figure, (title, colours) in _FIGURES.items():
        values = np.array([getattr(spot, figure) for spot in spots], float)
        if np.isnan(values).all():
            continue
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        if figure == "difference_mm":
            high = max(-low, high, 1.0)
            low = -high
        shades = _shades(colours, np.nan_to_num(values - low) / max(high - low, 1e-6))
        cells = [
            Cell(
                column,
                row,
                "" if np.isnan(value) else shade,
                f"u {spot.u_mm:.0f}, v {spot.v_mm:.0f}: "
                + ("none" if np.isnan(value) else f"{value:.1f} mm"),
            )
            for spot, column, row, value, shade in zip(spots, columns, rows, values, shades, strict=True)
        ]
        charts.append(RangeChart(title, cells, low, high, _shades(colours, np.linspace(0, 1, _BAR_STEPS))))
    return charts


def _shades(colours: str, shares: NDArray[np.float64]) -> list[str]:
    from matplotlib import colormaps

    return [f"#{bytes(colour[:3]).hex()}" for colour in colormaps[colours](shares, bytes=True).tolist()]
