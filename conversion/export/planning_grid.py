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
    """`grid` itself if it is axial in any of the head-first, feet-first, supine or prone forms."""
    direction = np.reshape(grid.direction, (3, 3))
    signs = np.where(np.diag(direction) < 0, -1.0, 1.0)
    pixel_mm, _, slice_mm = grid.spacing_mm
    snapped = replace(
        grid, spacing_mm=(pixel_mm, pixel_mm, slice_mm), direction=tuple(np.diag(signs).ravel().tolist())
    )
    if snapped.matches(grid):
        return snapped
    spacings_mm = list(grid.spacing_mm)
    slice_mm = spacings_mm.pop(int(np.argmax(np.abs(direction[2]))))
    return grid.axial((min(spacings_mm), min(spacings_mm), slice_mm))
