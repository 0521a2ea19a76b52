import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from conversion.masks import grown


@given(st.integers(0, 1000), st.integers(0, 9))
def test_growing_a_mask_agrees_with_scipy(seed, pixels):
    mask = np.random.default_rng(seed).random((2, 25, 30)) < 0.01
    assert (grown(mask, pixels) == ndimage.maximum_filter(mask, (1, 2 * pixels + 1, 2 * pixels + 1))).all()
