"""In-plane morphology by shifts, which is many times as quick as SciPy's."""

import numpy as np
from numpy.typing import NDArray


def grown(mask: NDArray[np.bool_], pixels: int) -> NDArray[np.bool_]:
    """Dilation by a square within each slice."""
    result, reach = mask.copy(), 0
    while reach < pixels:
        shift = min(reach + 1, pixels - reach)
        for view in result, result.swapaxes(1, 2):
            view[:, shift:] |= view[:, :-shift]
            view[:, :-shift] |= view[:, shift:]
        reach += shift
    return result


def shrunk(mask: NDArray[np.bool_], pixels: int) -> NDArray[np.bool_]:
    """Erosion within each slice. The edge of the field of view does not erode."""
    return ~grown(~mask, pixels)
