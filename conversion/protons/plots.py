"""Beam's-eye views, histograms and depth-dose curves."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from numpy.typing import ArrayLike, NDArray

from conversion.protons.beam import FIELD_MM
from conversion.protons.comparison import RangeComparison
from conversion.protons.ranges import SpotRanges

_PANEL_INCHES = (4.2, 3.5)


def draw_spot_map(
    axes: Axes, values: ArrayLike, title: str, *, colours: str = "viridis", signed: bool = False
) -> None:
    """A beam's-eye view of one value a spot, in the order of `Beam.spots_mm`. Unknown values are grey."""
    table = np.array(values, float)
    side = math.isqrt(table.size)
    half_mm = FIELD_MM / 2 * side / max(side - 1, 1)
    reach = float(np.nanmax(abs(table), initial=1))
    image = axes.imshow(
        table.reshape(side, side),
        origin="lower",
        extent=(-half_mm, half_mm, -half_mm, half_mm),
        cmap="coolwarm" if signed else colours,
        vmin=-reach if signed else None,
        vmax=reach if signed else None,
    )
    axes.set(title=title, xticks=(-50, 0, 50), yticks=(-50, 0, 50), facecolor="#999999")
    axes.figure.colorbar(image, cax=axes.inset_axes((1.05, 0, 0.06, 1)))


def range_figure(ranges: SpotRanges) -> Figure:
    figure, (r80, wet, dose) = _panels(ranges, rows=1)
    _draw_field(r80, ranges, ranges.r80_mm, "R80 (mm)")
    _draw_field(wet, ranges, ranges.wet_mm, "Water-equivalent thickness (mm)")
    _draw_dose(dose, len(ranges.r80_mm) // 2, "Central spot", {"image": ranges})
    return figure


def comparison_figure(comparisons: Sequence[RangeComparison]) -> Figure:
    """Histograms and a scatter plot of all patients; maps and doses of the one with the worst spot."""
    shown = max(comparisons, key=lambda comparison: np.nanmax(abs(comparison.error_mm), initial=0))
    figure, panels = _panels(shown.reference, rows=3)
    r80, error, random, absolute, relative, scatter, *doses = panels
    _draw_field(r80, shown.reference, shown.reference.r80_mm, "R80 on the reference (mm)")
    _draw_field(error, shown.image, shown.error_mm, "Reference minus image (mm)", signed=True)
    if np.isnan(shown.random_mm).all():
        _draw_field(random, shown.reference, shown.reference.wet_mm, "Water-equivalent thickness (mm)")
    else:
        _draw_field(random, shown.image, shown.random_mm, "Random error over samples (mm)")

    error_mm, percent, path_error, by_range = (
        np.concatenate([getattr(comparison, name) for comparison in comparisons])
        for name in ("error_mm", "error_percent", "path_error", "by_range")
    )
    kinds = {"R80": by_range, "thickness": ~by_range & ~np.isnan(error_mm)}
    for axes, values, unit in ((absolute, error_mm, "mm"), (relative, percent, "%")):
        axes.hist([values[kind] for kind in kinds.values()], bins=25, stacked=True, label=list(kinds))
        axes.set(xlabel=f"Reference minus image ({unit})", ylabel="Spots")
    absolute.legend()
    for kind in kinds.values():
        scatter.plot(path_error[kind], percent[kind], ".")
    scatter.set(xlabel="Mean CT-number error along the path", ylabel="Reference minus image (%)")

    compared = np.flatnonzero(~np.isnan(shown.error_mm))
    ranked = compared[abs(shown.error_mm[compared]).argsort()]
    curves = {"reference": shown.reference, "image": shown.image}
    for axes, name, rank in zip(doses, ("Best", "Median", "Worst"), (0, len(ranked) // 2, -1), strict=True):
        if ranked.size:
            _draw_dose(axes, ranked[rank], f"{name} spot, {shown.error_mm[ranked[rank]]:+.1f} mm", curves)
    return figure


def _panels(ranges: SpotRanges, *, rows: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(
        figsize=(3 * _PANEL_INCHES[0], rows * _PANEL_INCHES[1]),
        layout=ConstrainedLayoutEngine(rect=(0, 0, 0.98, 1)),
    )
    figure.suptitle(
        f"{ranges.beam.energy_mev:g} MeV, gantry {ranges.beam.gantry_deg:g}°. Crosses mark two peaks."
    )
    return figure, [figure.add_subplot(rows, 3, number + 1) for number in range(3 * rows)]


def _draw_field(
    axes: Axes, ranges: SpotRanges, values: NDArray[np.float64], title: str, *, signed: bool = False
) -> None:
    draw_spot_map(axes, values, title, signed=signed)
    axes.plot(*ranges.beam.spots_mm[ranges.two_peaked].T, "kx")
    axes.set(xlabel="u (mm)", ylabel="v, towards the head (mm)")


def _draw_dose(axes: Axes, spot: int, title: str, curves: dict[str, SpotRanges]) -> None:
    for name, ranges in curves.items():
        depths_mm = ranges.rays.edges_mm - ranges.entrance_mm[spot]
        inside = (depths_mm >= 0) & (ranges.rays.edges_mm <= ranges.exit_mm[spot])
        axes.plot(depths_mm[inside], ranges.dose[spot, inside], label=name)
    axes.set(title=title, xlabel="Depth from the entrance (mm)", ylabel="Dose (MeV/mm a proton)")
    axes.legend()
