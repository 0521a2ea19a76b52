"""Loads a stack's pixels into a volume."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conversion.dicom.decoding import StoredImage
from conversion.dicom.gaps import is_even
from conversion.dicom.stack import Stack
from conversion.grid import Grid
from conversion.terms import AIR_HU
from conversion.volume import Volume

_THREADS = min(os.cpu_count() or 1, 8)
_BATCH_SLICES = 64


def load_volume(stack: Stack) -> Volume:
    """The stack's rescaled values on `stack.grid`: int16 where that is exact, else float32."""
    stack.require_usable()
    voxels = _read_slices(stack)
    if stack.resampling is None:
        return Volume(voxels, stack.grid)
    volume = _evenly_spaced(voxels, stack, stack.resampling.even_grid)
    if volume.grid.matches(stack.grid):
        return Volume(volume.voxels, stack.grid)
    return volume.resampled(stack.grid, outside=AIR_HU if stack.info.modality == "CT" else 0)


def _read_slices(stack: Stack) -> NDArray[Any]:
    opened = lru_cache(maxsize=_THREADS)(StoredImage)
    voxels: NDArray[Any] = np.empty(stack.shape, np.int16)

    def read(place: int) -> NDArray[np.float32] | None:
        """Put the slice in its place, or return it if it does not fit there."""
        member = stack.slices[place]
        plane = opened(member.path, member.layout).values(member.frame or 0, member.rescale)
        if not np.can_cast(plane.dtype, voxels.dtype):
            return plane
        voxels[place] = plane
        return None

    # File by file, so that a multi-frame object is opened once.
    places = sorted(range(len(stack.slices)), key=lambda place: str(stack.slices[place].path))
    opened(stack.slices[places[0]].path, stack.slices[places[0]].layout)
    with ThreadPoolExecutor(_THREADS) as pool:
        for start in range(0, len(places), _BATCH_SLICES):
            batch = places[start : start + _BATCH_SLICES]
            for place, plane in zip(batch, list(pool.map(read, batch)), strict=True):
                if plane is not None:
                    voxels = voxels.astype(np.float32, copy=False)
                    voxels[place] = plane
    return voxels


def _evenly_spaced(voxels: NDArray[Any], stack: Stack, even_grid: Grid) -> Volume:
    """Linear interpolation between the slices at their true positions."""
    depths = even_grid.indices([member.position_mm for member in stack.slices])[:, 2]
    if len(voxels) == even_grid.shape[0] and is_even(depths * even_grid.spacing_mm[2]):
        return Volume(voxels, even_grid)
    even = np.empty(even_grid.shape, np.float32)
    places = np.interp(np.arange(len(even)), depths, np.arange(len(depths)))
    for plane, place in zip(even, places.tolist(), strict=True):
        before = min(int(place), len(voxels) - 2)
        plane[:] = voxels[before] * (before + 1 - place) + voxels[before + 1] * (place - before)
    return Volume(even, even_grid)
