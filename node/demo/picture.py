"""The demo's picture: for each product, what was sent, what came back, the truth and the error."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LinearSegmentedColormap
from matplotlib.figure import Figure
from numpy.typing import NDArray

from conversion.terms import Quantity, Role
from conversion.volume import Volume
from node.demo.scoring import Comparison

_ERROR_COLOURS = LinearSegmentedColormap.from_list(
    "error", ["#9be1ff", "#2a78d6", "#181818", "#d6492a", "#ffd79b"]
)
_MARGIN_PIXELS = 6


@dataclass(frozen=True)
class _Row:
    """`window` and `largest_error` are in `unit`."""

    title: str
    unit: str
    window: tuple[float, float]
    largest_error: float
    sent: Role
    sent_title: str


_ROWS = {
    Quantity.DENSITY: _Row(
        "Mass density", "g/cm³", (0.8, 1.4), 0.1, Role.CT_LOW, "twin-beam CT, with Dixon and STIR"
    ),
    Quantity.SCT: _Row("Synthetic CT", "HU", (-250, 550), 200, Role.MR_T2, "T2 MR alone"),
}


def draw_picture(
    scans: Mapping[Role, Volume], comparisons: Mapping[Quantity, Comparison], path: Path
) -> None:
    with matplotlib.style.context("dark_background"):
        figure = Figure(figsize=(16, 7), layout="constrained")
        figure.suptitle(
            "rhonode demo: a simulated patient, from the scanners to the planning system", size=16
        )
        for panels, (quantity, row) in zip(figure.subplots(len(_ROWS), 4), _ROWS.items(), strict=True):
            _draw_row(panels, row, scans[row.sent], comparisons[quantity])
        figure.savefig(path, dpi=110, bbox_inches="tight", pad_inches=0.25)


def _draw_row(panels: NDArray[Any], row: _Row, scan: Volume, comparison: Comparison) -> None:
    grid = comparison.truth.grid
    # A little below the middle, the slice passes through the hips, the bladder and the rectum.
    index = grid.shape[0] // 2 - 4
    body = comparison.body[index]
    crop = tuple(
        slice(max(at.min() - _MARGIN_PIXELS, 0), at.max() + _MARGIN_PIXELS) for at in np.nonzero(body)
    )
    sent = scan.resampled(grid.slab(slice(index, index + 1)), outside=0).voxels[0]
    received, truth = comparison.received.voxels[index], comparison.truth.voxels[index]
    error = np.where(body, received - truth, np.nan)
    sent_window = (
        (0, float(np.percentile(sent[body], 99.5))) if row.sent.is_mr else _ROWS[Quantity.SCT].window
    )
    error_window = (-row.largest_error, row.largest_error)
    _show(panels[0], f"Sent: {row.sent_title}", sent[crop], sent_window, "signal" if row.sent.is_mr else "HU")
    _show(panels[1], f"{row.title} at the TPS", received[crop], row.window, row.unit)
    _show(panels[2], "Truth", truth[crop], row.window, row.unit)
    _show(panels[3], "Received minus truth", error[crop], error_window, row.unit, _ERROR_COLOURS)


def _show(
    axes: Axes,
    title: str,
    pixels: NDArray[Any],
    window: tuple[float, float],
    unit: str,
    colours: str | Colormap = "gray",
) -> None:
    image = axes.imshow(pixels, vmin=window[0], vmax=window[1], cmap=colours, interpolation="bicubic")
    axes.set_title(title, size=13)
    axes.set_axis_off()
    axes.figure.colorbar(
        image, cax=axes.inset_axes((0.15, -0.08, 0.7, 0.035)), orientation="horizontal", label=unit
    )
