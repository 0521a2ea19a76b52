"""Reads R80 off a depth dose, and tells whether a second peak could take it over."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

# At 70 MeV the peak is hardly wider than a step, so each step is divided by a cubic spline.
_DIVISIONS = 5
# A peak counts if it is this high and this distinct, as shares of the maximum.
_PEAK_HEIGHT, _PEAK_PROMINENCE = 0.5, 0.02


def fall_off(dose: NDArray[np.float32], depths_mm: NDArray[np.float64]) -> tuple[float, bool]:
    """The deepest crossing of 80% of the maximum, if there is one, and whether the curve has two peaks.

    The depths are evenly spaced.
    """
    fine_mm = np.linspace(depths_mm[0], depths_mm[-1], _DIVISIONS * (len(depths_mm) - 1) + 1)
    fine = ndimage.zoom(dose, len(fine_mm) / len(dose), output=float, order=3, mode="nearest")
    level = 0.8 * fine.max()
    last = np.flatnonzero(fine >= level)[-1]
    if last == len(fine) - 1:
        return np.nan, False
    crossing = [last + 1, last]
    return float(np.interp(level, fine[crossing], fine_mm[crossing])), has_two_peaks(fine)


def has_two_peaks(dose: NDArray[np.float64]) -> bool:
    """Whether a valley lies between two peaks. SciPy's `find_peaks` is slow to import."""
    height, prominence = _PEAK_HEIGHT * dose.max(), _PEAK_PROMINENCE * dose.max()

    def highest_peak_so_far(values: NDArray[np.float64]) -> NDArray[np.float64]:
        risen = (values >= height) & (values - np.minimum.accumulate(values) >= prominence)
        return np.maximum.accumulate(values * risen)

    rim = np.minimum(highest_peak_so_far(dose), highest_peak_so_far(dose[::-1])[::-1])
    return bool((rim - dose.clip(0) >= prominence).any())
