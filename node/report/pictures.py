"""The report's pictures. Anatomy is drawn as radiologists see it, whichever way the patient lay."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from matplotlib.image import AxesImage
from numpy.typing import NDArray
from scipy import ndimage

from conversion.grid import as_vector
from conversion.protons.plots import draw_spot_map
from conversion.registration.transform import Registration
from conversion.registration.warp import warp
from conversion.terms import Product, Quantity, Role
from conversion.volume import Volume
from node.pipeline.summary import RangeMap, ResultSummary

_CT_WINDOW_HU = (-250, 350)
_SHOWN = {
    Product.DENSITY: (Quantity.DENSITY, Quantity.DENSITY_UNCERTAINTY),
    Product.SCT: (Quantity.SCT, Quantity.SCT_UNCERTAINTY),
}
# Lowest value, highest value and colours.
_SCALES = {
    Quantity.DENSITY: (0.8, 1.5, "bone"),
    Quantity.DENSITY_UNCERTAINTY: (0, 0.05, "magma"),
    Quantity.SCT: (-300, 700, "gray"),
    Quantity.SCT_UNCERTAINTY: (0, 250, "magma"),
}
_TITLES = {
    Quantity.DENSITY: "Density (g/cm³)",
    Quantity.DENSITY_UNCERTAINTY: "Density, 1 SD (g/cm³)",
    Quantity.SCT: "Synthetic CT (HU)",
    Quantity.SCT_UNCERTAINTY: "Synthetic CT, 1 SD (HU)",
}
_THICKNESS = "Water-equivalent thickness (mm)"
_SIGMA = "Predicted range error, 1 SD (mm)"
_DIFFERENCE = "CT minus sCT (mm)"
# Skin, the border of fat and muscle, and bone.
_CT_OUTLINES = {-400.0: "#39d0ff", -50.0: "#7ddc6b", 250.0: "#ffb000"}
_MR_GREYS = colormaps["gray"].with_extremes(bad=(0.2, 0.3, 0.8, 0.3))


def draw_anatomy(
    columns: Sequence[tuple[Axes, Axes]],
    summary: ResultSummary,
    volumes: Mapping[Role, Volume],
    maps: Mapping[Quantity, Volume],
    registrations: Mapping[tuple[Role, ...], Registration],
) -> None:
    """Three columns, each an axial and a coronal view: the input, the result and its uncertainty."""
    value, uncertainty = _SHOWN[summary.product]
    _draw_input(columns[0], summary, volumes, registrations)
    for views, quantity in zip(columns[1:], (value, uncertainty), strict=True):
        low, high, colours = _SCALES[quantity]
        for axes, plane in zip(views, _central_planes(maps[quantity], by=maps[value]), strict=True):
            values = plane.voxels * quantity.slope + quantity.intercept
            image = _show(axes, Volume(values, plane.grid), low, high, colours)
        views[0].set_title(_TITLES[quantity])
        _colour_bar(image, views[1])


def _draw_input(
    views: tuple[Axes, Axes],
    summary: ResultSummary,
    volumes: Mapping[Role, Volume],
    registrations: Mapping[tuple[Role, ...], Registration],
) -> None:
    if summary.ct_role is None:
        axial = next(iter(volumes.values())).resampled(summary.grid, outside=0)
        views[0].set_title("MR")
        brightest = _brightest(axial.voxels[:, ::4, ::4])
        for axes, plane in zip(views, _central_planes(axial), strict=True):
            _show(axes, plane, 0, brightest, "gray")
        return
    ct = volumes[summary.ct_role]
    views[0].set_title("Registered MR, with the CT's outlines" if registrations else "CT")
    for axes, plane in zip(views, _central_planes(ct), strict=True):
        _show(axes, plane, *_CT_WINDOW_HU, "gray")
        if registrations:
            roles, registration = next(iter(registrations.items()))
            mr = warp([volumes[roles[0]]], registration, plane.grid)
            # Beyond the MR the CT shows through, tinted.
            _show(
                axes,
                Volume(np.where(mr.covered, mr.voxels[0], np.nan), plane.grid),
                0,
                _brightest(mr.voxels),
                _MR_GREYS,
            )
            _outline(axes, plane, _CT_OUTLINES)


def _brightest(mr: NDArray[Any]) -> float:
    return max(float(np.percentile(mr, 99)), 1e-6)


def _central_planes(volume: Volume, *, by: Volume | None = None) -> list[Volume]:
    """The middle slice, and the coronal plane through the middle of the tissue that `by` shows in it."""
    middle = volume.grid.shape[0] // 2
    shown, axis = (by or volume).voxels[middle], 2 if _lies_on_side(volume) else 1
    tissue = np.nonzero(shown > shown.mean())[axis - 1]
    index = int(np.median(tissue)) if tissue.size else 0
    coronal = volume.voxels.take([index], axis)
    origin_mm = as_vector(volume.grid.points_mm(index * np.eye(3)[2 - axis]))
    return [
        volume.slab(slice(middle, middle + 1)),
        Volume(coronal, replace(volume.grid, shape=coronal.shape, origin_mm=origin_mm)),
    ]


def _lies_on_side(volume: Volume) -> bool:
    """Whether the rows of its slices run from front to back, as in a decubitus scan."""
    return abs(volume.grid.direction[0]) < 0.5


def _flat(plane: Volume) -> tuple[NDArray[Any], tuple[float, float, float, float]]:
    """The plane's pixels, and their left, right, bottom and top edges in patient coordinates."""
    first, last = plane.grid.points_mm([(-0.5, -0.5, -0.5), np.array(plane.grid.shape[::-1]) - 0.5])
    if plane.grid.shape[0] == 1:
        pixels = plane.voxels[0].T if _lies_on_side(plane) else plane.voxels[0]
        return pixels, (first[0], last[0], -last[1], -first[1])
    return plane.voxels.reshape(len(plane.voxels), -1), (first[0], last[0], last[2], first[2])


def _outline(axes: Axes, plane: Volume, colours: Mapping[float, str]) -> None:
    pixels, extent = _flat(plane)
    smooth = ndimage.uniform_filter(pixels.astype(np.float32), 3)
    for level, colour in colours.items():
        if min(pixels.shape) > 1 and smooth.min() < level < smooth.max():
            axes.contour(
                smooth,
                [level],
                colors=colour,
                linewidths=0.4,
                linestyles="solid",
                extent=extent,
                origin="upper",
            )


def _show(axes: Axes, plane: Volume, low: float, high: float, colours: str | Colormap) -> AxesImage:
    pixels, extent = _flat(plane)
    image = axes.imshow(pixels, extent=extent, vmin=low, vmax=high, cmap=colours)
    axes.set(xlim=sorted(extent[:2]), ylim=sorted(extent[2:]))
    axes.set_axis_off()
    axes.text(0.01, 0.5, "R", color="#7fd4ff", transform=axes.transAxes, va="center")
    return image


def _colour_bar(image: AxesImage, axes: Axes) -> None:
    box = axes.get_position(original=True)
    bar = axes.figure.add_axes((box.x0 + 0.1 * box.width, box.y0 - 0.01, 0.8 * box.width, 0.006))
    axes.figure.colorbar(image, cax=bar, orientation="horizontal")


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
