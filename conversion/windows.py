"""How bright an image is shown."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def brightest(mr: NDArray[Any]) -> float:
    """MR has no unit, so its 99th percentile is shown as white."""
    return max(float(np.percentile(mr[..., ::4, ::4], 99)), 1e-6)
