import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from conversion.dicom.gaps import is_even, missing_slices

spacings_mm = st.floats(0.5, 10)


def rounded_depths(spacing_mm, count, start_mm):
    return np.round(start_mm + spacing_mm * np.arange(count), 1)


@given(spacings_mm, st.integers(2, 300), st.floats(-999, 999))
def test_rounding_is_never_a_missing_slice(spacing_mm, count, start_mm):
    depths_mm = rounded_depths(spacing_mm, count, start_mm)
    assert is_even(depths_mm)
    assert not missing_slices(np.diff(depths_mm), spacing_mm)


@given(spacings_mm, st.integers(1, 50), st.integers(1, 5), st.integers(2, 50), st.floats(-999, 999))
def test_any_run_of_lost_slices_is_found(spacing_mm, before, lost, after, start_mm):
    depths_mm = np.delete(
        rounded_depths(spacing_mm, before + lost + after, start_mm), range(before, before + lost)
    )
    assert [index for index, _ in missing_slices(np.diff(depths_mm), None)] == [before - 1]


@given(spacings_mm, spacings_mm, st.integers(3, 20), st.integers(3, 20))
def test_a_sustained_change_of_spacing_is_deliberate(first_mm, second_mm, first_count, second_count):
    gaps_mm = [first_mm] * first_count + [(first_mm + second_mm) / 2] + [second_mm] * second_count
    assert not missing_slices(np.array(gaps_mm), None)
