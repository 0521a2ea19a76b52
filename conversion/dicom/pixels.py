"""Loads a stack's pixels into a volume."""

import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conversion.dicom.decoding import AIR_HU, rescaled_frames
from conversion.dicom.geometry import Planes, plane_axes
from conversion.dicom.header import read_header
from conversion.dicom.stack import Stack
from conversion.errors import InputError
from conversion.volume import Volume

_SLAB_SLICES = 32


def load_volume(stack: Stack) -> Volume:
    """The stack's rescaled values on `stack.grid`: int16 where that is exact, else float32."""
    stack.require_usable()
    planes = _planes(stack)
    voxels = _read_planes(stack, planes)
    even_grid = planes.even_grid()
    if not planes.is_even:
        voxels = _evenly_spaced(voxels, planes.depths_mm, even_grid.shape[0])
    if even_grid.matches(stack.grid, tolerance_mm=0.2):
        return Volume(voxels, stack.grid)
    return Volume(voxels, even_grid).resampled(
        stack.grid, outside=AIR_HU if stack.info.modality == "CT" else 0
    )


def _planes(stack: Stack) -> Planes:
    first = stack.slices[0]
    header = read_header(first.path)
    for group in header.groups:
        if any(frame.index == first.frame for frame in group.frames):
            axes = None if group.orientation is None else plane_axes(group.orientation)
            if axes is not None and group.pixel_spacing_mm is not None:
                positions_mm = np.array([member.position_mm for member in stack.slices])
                return Planes(axes, positions_mm, header.rows, header.columns, group.pixel_spacing_mm)
    raise InputError(f"{first.path} has changed since it was first read. Read the series again.")


def _read_planes(stack: Stack, planes: Planes) -> NDArray[Any]:
    places: dict[Path, list[int]] = defaultdict(list)
    for place, member in enumerate(stack.slices):
        places[member.path].append(place)
    voxels: NDArray[Any] = np.empty((len(stack.slices), planes.rows, planes.columns), np.int16)
    for path, found in places.items():
        for place, plane in zip(found, rescaled_frames(path, [stack.slices[i] for i in found]), strict=True):
            if plane.dtype != voxels.dtype == np.int16:
                voxels = voxels.astype(np.float32)
            voxels[place] = plane
    return voxels


def _evenly_spaced(voxels: NDArray[Any], depths_mm: NDArray[np.float64], count: int) -> NDArray[np.float32]:
    """Linear interpolation between the planes at their true depths."""
    even = np.empty((count, *voxels.shape[1:]), np.float32)
    places = np.interp(np.linspace(0, depths_mm[-1], count), depths_mm, np.arange(len(depths_mm)))
    for plane, place in zip(even, places.tolist(), strict=True):
        before = min(int(place), len(voxels) - 2)
        plane[:] = voxels[before] * (before + 1 - place) + voxels[before + 1] * (place - before)
    return even
