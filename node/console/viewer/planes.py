"""Cuts planes as radiologists see them, whichever way the patient lay."""

from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conversion.errors import InputError
from conversion.grid import Grid, as_vector
from conversion.volume import Volume
from node.console.viewer.terms import Orientation


@dataclass(frozen=True)
class Axes:
    """Patient axes (0 left, 1 posterior, 2 superior) on the screen. `edges` are left, right, top, bottom."""

    across: int
    down: int
    through: int
    flipped: bool
    edges: str


AXES = {
    Orientation.AXIAL: Axes(0, 1, 2, flipped=False, edges="RLAP"),
    Orientation.CORONAL: Axes(0, 2, 1, flipped=True, edges="RLSI"),
    Orientation.SAGITTAL: Axes(1, 2, 0, flipped=True, edges="APSI"),
}


def upright(volume: Volume) -> Volume:
    """A view of the same voxels, whose columns run to the left, rows to the back and slices to the head."""
    grid = volume.grid
    direction = np.reshape(grid.direction, (3, 3))
    order = list(max(permutations(range(3)), key=lambda order: abs(direction[:, order].diagonal()).sum()))
    signs = np.where(direction[:, order].diagonal() < 0, -1, 1)
    first = np.zeros(3)
    first[order] = np.where(signs < 0, np.array(grid.shape[::-1])[order] - 1, 0)
    voxels = volume.voxels.T.transpose(order)[:: signs[0], :: signs[1], :: signs[2]].T
    return Volume(
        voxels,
        Grid(
            voxels.shape,
            as_vector(np.array(grid.spacing_mm)[order]),
            as_vector(grid.points_mm(first)),
            tuple((direction[:, order] * signs).ravel().tolist()),
        ),
    )


def cut(volume: Volume, orientation: Orientation, index: int) -> NDArray[Any]:
    """One plane of an upright volume, top row first."""
    axes = _checked_axes(volume.grid, orientation, index)
    plane: NDArray[Any] = volume.voxels.T.transpose(axes.through, axes.down, axes.across)[index]
    return plane[::-1] if axes.flipped else plane


def plane_grid(grid: Grid, orientation: Orientation, index: int) -> Grid:
    """Where the pixels lie that `cut` gives for an upright grid."""
    axes = _checked_axes(grid, orientation, index)
    counts, direction = grid.shape[::-1], np.reshape(grid.direction, (3, 3))
    first = np.zeros(3)
    first[axes.through] = index
    first[axes.down] = counts[axes.down] - 1 if axes.flipped else 0
    across, down = direction[:, axes.across], direction[:, axes.down] * (-1 if axes.flipped else 1)
    return Grid(
        (1, counts[axes.down], counts[axes.across]),
        as_vector([grid.spacing_mm[axis] for axis in (axes.across, axes.down, axes.through)]),
        as_vector(grid.points_mm(first)),
        tuple(np.column_stack([across, down, np.cross(across, down)]).ravel().tolist()),
    )


def _checked_axes(grid: Grid, orientation: Orientation, index: int) -> Axes:
    axes = AXES[orientation]
    count = grid.shape[::-1][axes.through]
    if not 0 <= index < count:
        raise InputError(f"There is no {orientation} plane {index}. They run from 0 to {count - 1}.")
    return axes
