"""The grids that planning systems accept: exactly axial, with square pixels."""

from dataclasses import replace

import numpy as np

from conversion.grid import Grid
from conversion.volume import Volume

_SLAB_SLICES = 96


def on_planning_grid(volume: Volume, *, outside: int) -> Volume:
    """The same int16 voxels where their grid is accepted but for rounding, or else linear samples of them."""
    grid = planning_grid(volume.grid)
    if grid.matches(volume.grid):
        return Volume(volume.voxels, grid)
    voxels = np.empty(grid.shape, np.int16)
    for slices in grid.slabs(_SLAB_SLICES):
        voxels[slices] = np.rint(volume.resampled(grid.slab(slices), outside=outside).voxels)
    return Volume(voxels, grid)


def planning_grid(grid: Grid) -> Grid:
    """`grid` itself if it is axial for any patient position, decubitus included."""
    direction = np.reshape(grid.direction, (3, 3))
    pixel_mm, _, slice_mm = grid.spacing_mm
    nearest = direction.round() + 0.0
    snapped = replace(
        grid, spacing_mm=(pixel_mm, pixel_mm, slice_mm), direction=tuple(nearest.ravel().tolist())
    )
    if nearest[2, 2] and snapped.matches(grid):
        return snapped
    pixel_mm, _, slice_mm = grid.axial_spacing_mm
    return grid.axial((pixel_mm, pixel_mm, slice_mm))
