"""What the planted faults of whole patients do not reach."""

import numpy as np
import pytest

from conversion.body import mr_body
from conversion.checks.check import Check
from conversion.checks.geometry import check_registration, check_truncation
from conversion.checks.limits import CheckLimits
from conversion.checks.mr_content import check_fat_water_alone
from conversion.checks.plausibility import check_range
from conversion.grid import Grid
from conversion.registration.quality import Quality
from conversion.registration.transform import Displacement, Registration
from conversion.terms import Role
from conversion.volume import Volume
from models.simulation.patient import simulate_patient

LIMITS = CheckLimits()


@pytest.mark.parametrize("check", [Check.at_most, Check.at_least])
def test_a_value_that_is_not_a_number_fails(check):
    assert not check("any", float("nan"), 1, unit="", finding="Found", advice="Look").passed


def test_a_folded_field_fails():
    vectors_mm = np.zeros((3, 3, 3, 3), np.float32)
    vectors_mm[1, 1, 1, 0] = 12
    field = Displacement(vectors_mm, Grid((3, 3, 3), (10, 10, 10)))
    registration = Registration(np.eye(4), field, Quality(smallest_jacobian=field.smallest_jacobian))
    assert [check.name for check in check_registration(registration, LIMITS) if not check.passed] == [
        "folding"
    ]


@pytest.mark.parametrize("swapped", [False, True])
def test_a_whole_dixon_swap_shows_without_a_ct(swapped):
    patient = simulate_patient(1, shape=(8, 192, 256))
    water, fat = (patient.scan(role).pooled(3) for role in (Role.MR_DIXON_WATER, Role.MR_DIXON_FAT))
    body = mr_body(Volume(water.voxels + fat.voxels, water.grid))
    pair = (fat, water) if swapped else (water, fat)
    assert check_fat_water_alone(*pair, body, LIMITS).passed != swapped


@pytest.mark.parametrize(("slices", "passed"), [(slice(5, 15), True), (slice(0, 15), False)])
def test_a_sagittal_scan_may_end_at_the_head_but_not_at_the_side(slices, passed):
    body = np.zeros((20, 20, 20), bool)
    body[slices, :, 5:15] = True
    sagittal = Grid(body.shape, (4, 4, 4), direction=(0, 0, -1, 1, 0, 0, 0, -1, 0))
    assert check_truncation(Volume(body, sagittal), LIMITS, modality="MR").passed == passed


def test_range_fails_when_no_spot_could_be_compared():
    assert not check_range(np.full(121, np.nan), "CT", LIMITS).passed
