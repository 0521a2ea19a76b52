import numpy as np
from scipy import ndimage
from scipy.signal import find_peaks

from conversion.protons.fall_off import has_two_peaks


def test_two_peaks_are_those_that_scipy_finds():
    random = np.random.default_rng(0)
    doses = ndimage.gaussian_filter1d(random.exponential(size=(2000, 100)) ** 2, 7)
    expected = [
        len(find_peaks(one, height=0.5 * one.max(), prominence=0.02 * one.max())[0]) > 1 for one in doses
    ]
    assert 0.2 < np.mean(expected) < 0.8
    assert [has_two_peaks(dose) for dose in doses] == expected
