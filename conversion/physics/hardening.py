"""How much the beam has hardened at each place in a slice.

The mean, over all directions, of the line integral through a point is the image convolved with 1 / (pi r).
That is smooth, so it is computed on coarse blocks.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

# The mean of 1 / r over a unit square, seen from its centre.
_CENTRAL_BLOCK = 4 * np.arcsinh(1.0)


@cache
def _kernel_spectrum(shape: tuple[int, int], spacing_mm: tuple[float, float]) -> NDArray[np.complex64]:
    rows, columns = (
        fft.fftfreq(count, 1 / count) * step for count, step in zip(shape, spacing_mm, strict=True)
    )
    area_mm2 = spacing_mm[0] * spacing_mm[1]
    distance_mm = np.hypot(rows[:, None], columns)
    distance_mm[0, 0] = np.sqrt(area_mm2) / _CENTRAL_BLOCK
    return np.asarray(fft.rfft2(area_mm2 / (np.pi * distance_mm)), dtype=np.complex64)


def mean_path_mm(relative: NDArray[np.float32], spacing_mm: tuple[float, float]) -> NDArray[np.float32]:
    """The mean line integral through each pixel of (..., rows, columns) images in which water is 1.

    `spacing_mm` is between rows, then between columns. At the centre of a water cylinder it is the diameter.
    """
    rows, columns = relative.shape[-2:]
    padded = (fft.next_fast_len(2 * rows, real=True), fft.next_fast_len(2 * columns, real=True))
    spectrum = fft.rfft2(relative, padded) * _kernel_spectrum(padded, spacing_mm)
    return np.asarray(fft.irfft2(spectrum, padded)[..., :rows, :columns], dtype=np.float32)
