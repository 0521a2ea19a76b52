"""Morphology by shifts, which is many times as quick as SciPy's, and the box around a mask."""

import numpy as np
from numpy.typing import NDArray

from conversion.grid import Box


def grown(mask: NDArray[np.bool_], pixels: int, *, across_slices: bool = False) -> NDArray[np.bool_]:
    """Dilation by a square within each slice, or by a cube `across_slices`."""
    result, reach = mask.copy(), 0
    while reach < pixels:
        shift = min(reach + 1, pixels - reach)
        for axis in range(0 if across_slices else 1, 3):
            view = result.swapaxes(1, axis)
            view[:, shift:] |= view[:, :-shift]
            view[:, :-shift] |= view[:, shift:]
        reach += shift
    return result


def shrunk(mask: NDArray[np.bool_], pixels: int, *, across_slices: bool = False) -> NDArray[np.bool_]:
    """Erosion. The edge of the field of view does not erode."""
    return ~grown(~mask, pixels, across_slices=across_slices)


def opened(mask: NDArray[np.bool_], *, across_slices: bool = False) -> NDArray[np.bool_]:
    """The mask without its parts that are under three voxels thick."""
    return grown(shrunk(mask, 1, across_slices=across_slices), 1, across_slices=across_slices)


def bounding_box(mask: NDArray[np.bool_]) -> Box:
    """The smallest box that holds the mask. That of an empty mask is empty."""
    plan = np.asarray(mask.any(axis=0))
    spans = map(np.flatnonzero, (mask.any(axis=(1, 2)), plan.any(axis=1), plan.any(axis=0)))
    slices, rows, columns = (slice(span[0], span[-1] + 1) if span.size else slice(0, 0) for span in spans)
    return slices, rows, columns
