"""The report's slices, drawn as radiologists see them, whichever way the patient lay."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from matplotlib.image import AxesImage
from numpy.typing import NDArray
from scipy import ndimage

from conversion.body import SKIN_HU
from conversion.grid import Box
from conversion.registration.transform import Registration
from conversion.registration.warp import warp
from conversion.terms import Product, Quantity, Role
from conversion.volume import Volume
from conversion.windows import brightest
from node.pipeline.summary import ResultSummary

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
# Skin, the border of fat and muscle, and bone.
_CT_OUTLINES = {SKIN_HU: "#39d0ff", -50.0: "#7ddc6b", 250.0: "#ffb000"}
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
    planes = _central_planes(maps[value])
    if summary.ct_role is None:
        mr = next(iter(volumes.values()))
        _draw_mr(columns[0], [mr.resampled(summary.grid.cut(box), outside=0) for box in planes])
    else:
        _draw_ct(columns[0], volumes[summary.ct_role], volumes, registrations)
    for views, quantity in zip(columns[1:], (value, uncertainty), strict=True):
        for axes, box in zip(views, planes, strict=True):
            plane = maps[quantity].cut(box)
            image = _show(axes, Volume(quantity.physical(plane.voxels), plane.grid), *_SCALES[quantity])
        views[0].set_title(_TITLES[quantity])
        _colour_bar(image, views[1])


def _draw_mr(views: tuple[Axes, Axes], planes: Sequence[Volume]) -> None:
    views[0].set_title("MR")
    white = max(brightest(plane.voxels) for plane in planes)
    for axes, plane in zip(views, planes, strict=True):
        _show(axes, plane, 0, white, "gray")


def _draw_ct(
    views: tuple[Axes, Axes],
    ct: Volume,
    volumes: Mapping[Role, Volume],
    registrations: Mapping[tuple[Role, ...], Registration],
) -> None:
    views[0].set_title("Registered MR, with the CT's outlines" if registrations else "CT")
    for axes, plane in zip(views, map(ct.cut, _central_planes(ct)), strict=True):
        _show(axes, plane, *_CT_WINDOW_HU, "gray")
        if registrations:
            roles, registration = next(iter(registrations.items()))
            mr = warp([volumes[roles[0]]], registration, plane.grid)
            # Beyond the MR the CT shows through, tinted.
            covering = Volume(np.where(mr.covered, mr.voxels[0], np.nan), plane.grid)
            _show(axes, covering, 0, brightest(mr.voxels), _MR_GREYS)
            _outline(axes, plane)


def _central_planes(volume: Volume) -> list[Box]:
    """The middle slice, and the coronal plane through the middle of the tissue in it."""
    middle, on_side = volume.grid.shape[0] // 2, _lies_on_side(volume)
    shown = volume.voxels[middle]
    tissue = np.nonzero(shown > shown.mean())[int(on_side)]
    index = int(np.median(tissue)) if tissue.size else 0
    whole, line = slice(None), slice(index, index + 1)
    return [
        (slice(middle, middle + 1), whole, whole),
        (whole, whole, line) if on_side else (whole, line, whole),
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


def _outline(axes: Axes, plane: Volume) -> None:
    pixels, extent = _flat(plane)
    smooth = ndimage.uniform_filter(pixels.astype(np.float32), 3)
    for level, colour in _CT_OUTLINES.items():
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
