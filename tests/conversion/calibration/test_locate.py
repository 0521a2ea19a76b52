import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conversion.errors import InputError
from conversion.physics import tissues
from conversion.volume import Volume
from tests.conversion.calibration.projection import DiscScan, calibration_scan


def centres_mm(inserts):
    return np.array([complex(insert.x_mm, insert.y_mm) for insert in inserts])


def found_mm(scan):
    return scan.placement.centres_mm + complex(*scan.high.grid.origin_mm[:2])


def changed(change):
    scan = calibration_scan()
    return DiscScan(
        *(Volume(change(each.voxels.copy()), each.grid) for each in (scan.low, scan.high)), scan.inserts
    )


@settings(max_examples=15)
@given(st.floats(0, 2 * np.pi), st.complex_numbers(max_magnitude=500), st.booleans())
def test_inserts_are_found_however_the_phantom_lies_against_its_table(turn, shift_mm, end_for_end):
    scan = calibration_scan()
    true_mm = centres_mm(scan.inserts)
    listed_mm = (true_mm.conj() if end_for_end else true_mm) * np.exp(1j * turn) + shift_mm
    table = [
        insert.model_copy(update={"x_mm": centre.real, "y_mm": centre.imag})
        for insert, centre in zip(scan.inserts, listed_mm, strict=True)
    ]
    located = scan.located(table)
    assert len(located.placement.slices) == 5
    assert abs(found_mm(located) - true_mm).max() < 2


def test_a_tilted_phantom_is_followed_through_its_slices():
    scan = changed(lambda hu: np.stack([np.roll(plane, 2 * (n - 2), axis=0) for n, plane in enumerate(hu)]))
    drift_mm = 3j * np.arange(-2, 3)[:, None]
    assert abs(found_mm(scan.located()) - centres_mm(scan.inserts) - drift_mm).max() < 2


def test_slices_beyond_the_inserts_and_through_their_ends_are_left_out():
    def shorten(hu):
        hu[0] = -1000
        hu[4] = np.where(hu[4] > -500, 0.9 * hu[4], hu[4])
        return hu

    assert changed(shorten).located().placement.slices.tolist() == [1, 2, 3]


def test_a_slice_through_a_bubble_is_left_out():
    scan = calibration_scan()
    column, row, _ = (
        scan.high.grid.indices((scan.inserts[2].x_mm, scan.inserts[2].y_mm, 0)).round().astype(int)
    )

    def bubble(hu):
        hu[2, row : row + 2, column : column + 2] = -1000
        return hu

    assert changed(bubble).located().placement.slices.tolist() == [0, 1, 3, 4]


def test_a_row_with_the_wrong_material_is_named():
    scan = calibration_scan()
    table = [scan.inserts[0].model_copy(update={"material": tissues.LUNG}), *scan.inserts[1:]]
    with pytest.raises(InputError, match=r"does not fit the scan.*'lung'"):
        scan.located(table)


def test_a_scan_without_the_phantom_is_refused():
    with pytest.raises(InputError, match="No slice shows the insert"):
        changed(lambda hu: hu.clip(max=100)).located()
