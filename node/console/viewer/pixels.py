"""A result's maps and inputs, plane by plane on the result's grid. The browser does the windowing."""

import threading
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from conversion.dicom.pixels import load_volume
from conversion.errors import InputError
from conversion.grid import Grid
from conversion.registration.transform import Registration
from conversion.terms import Quantity, Role
from conversion.volume import Volume
from conversion.windows import brightest
from node.console.viewer.planes import cut, plane_grid, upright
from node.console.viewer.terms import Orientation
from node.matching.candidates import is_anchor_role
from node.pipeline.result import Result, load_result

NO_DATA = -32768
BRIGHT_MR = 1000
"""MR has no unit, so its 99th percentile is sent as this."""

_Cutter = Callable[[Orientation, int], NDArray[Any]]

# Each holds a whole input, which is 250 MB for a full-size CT.
_INPUTS_KEPT = 4
# The viewer asks for three planes at once, and one load should serve them all.
loading = threading.Lock()
_result = lru_cache(maxsize=2)(load_result)


def shown_grid(folder: Path) -> Grid:
    return upright(next(iter(_result(folder).maps.values()))).grid


def plane_pixels(folder: Path, layer: str, orientation: Orientation, index: int) -> NDArray[np.int16]:
    """A map's stored values, CT numbers or scaled MR. `NO_DATA` lies beyond the scan."""
    result = _result(folder)
    if layer in result.maps:
        return cut(upright(result.maps[Quantity(layer)]), orientation, index)
    if layer not in result.summary.stacks:
        raise InputError(f"This result has no image named {layer!r}.")
    with loading:
        cutter = _input(folder, Role(layer))
    values = np.rint(cutter(orientation, index), dtype=np.float32).clip(NO_DATA + 1, -NO_DATA - 1)
    return np.where(np.isnan(values), NO_DATA, values).astype(np.int16)


@lru_cache(maxsize=_INPUTS_KEPT)
def _input(folder: Path, role: Role) -> _Cutter:
    result, grid = _result(folder), shown_grid(folder)
    volume, registration = load_volume(result.summary.stacks[role]), _input_from_result(result, role)
    if not role.is_mr and registration is None and volume.grid.matches(result.summary.grid):
        return partial(cut, upright(volume))
    image, gain = volume.to_sitk(), BRIGHT_MR / brightest(volume.voxels) if role.is_mr else 1.0
    transform = registration.to_sitk() if registration else sitk.Transform()

    def resampled(orientation: Orientation, index: int) -> NDArray[np.float32]:
        plane = plane_grid(grid, orientation, index)
        like = Volume(np.zeros(plane.shape, np.uint8), plane).to_sitk()
        samples = sitk.Resample(image, like, transform, sitk.sitkLinear, np.nan, sitk.sitkFloat32)
        return np.asarray(sitk.GetArrayFromImage(samples)[0] * gain)

    return resampled


def _input_from_result(result: Result, role: Role) -> Registration | None:
    """None for an input that shares the result's frame."""
    if is_anchor_role(role, result.summary.product):
        return None
    if role.is_mr:
        return next(found for roles, found in result.registrations.items() if role in roles)
    # This module imports torch, which no other layer needs.
    from conversion.registration.algebra import inverted

    (mr_from_ct,) = result.registrations.values()
    return inverted(mr_from_ct, result.summary.grid)
