"""The report's beam's-eye views."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from conversion.protons.plots import draw_spot_map
from node.pipeline.summary import RangeMap

_THICKNESS = "Water-equivalent thickness (mm)"
_SIGMA = "Predicted range error, 1 SD (mm)"
_DIFFERENCE = "CT minus sCT (mm)"


def draw_range_map(panels: Sequence[Axes], range_map: RangeMap) -> None:
    """Beam's-eye views of whichever figures the map has, in as many of the panels."""
    spots = range_map.spots
    figures: dict[str, list[float | None]] = {
        "R80 (mm); x has two peaks": [spot.r80_mm for spot in spots],
        _THICKNESS: [spot.wet_mm for spot in spots],
        _SIGMA: [spot.sigma_mm for spot in spots],
        _DIFFERENCE: [spot.difference_mm for spot in spots],
    }
    known = {title: values for title, values in figures.items() if set(values) != {None}}
    if len(known) > len(panels):
        del known[_THICKNESS]
    for axes, (title, values) in zip(panels, known.items(), strict=False):
        colours = "magma" if title == _SIGMA else "viridis"
        draw_spot_map(axes, np.array(values, float), title, colours=colours, signed=title == _DIFFERENCE)
    doubtful = [(spot.u_mm, spot.v_mm) for spot in spots if spot.two_peaked and spot.r80_mm is not None]
    panels[0].plot(*np.reshape(doubtful, (-1, 2)).T, "x", color="red", markersize=3)
    for axes in panels[len(known) :]:
        axes.remove()
