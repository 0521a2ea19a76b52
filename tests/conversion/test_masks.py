import numpy as np
import pytest
from scipy import ndimage

from conversion.masks import bounding_box, grown, opened

MASK = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(12, 30, 40)), 1.5) > 0.05


@pytest.mark.parametrize("pixels", [1, 2, 5])
@pytest.mark.parametrize("across_slices", [False, True])
def test_growing_is_scipys_dilation(pixels, across_slices):
    side = 2 * pixels + 1
    expected = ndimage.maximum_filter(MASK, (side if across_slices else 1, side, side))
    assert np.array_equal(grown(MASK, pixels, across_slices=across_slices), expected)


def test_opening_is_scipys():
    assert np.array_equal(opened(MASK, across_slices=True), ndimage.grey_opening(MASK, 3))


def test_the_bounding_box_is_tight_and_may_be_empty():
    padded = np.pad(MASK, ((1, 2), (3, 4), (5, 6)))
    assert np.array_equal(padded[bounding_box(padded)], MASK)
    assert padded[bounding_box(padded & False)].size == 0
