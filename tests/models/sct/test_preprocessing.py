from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from conversion.errors import InputError
from conversion.grid import AXIAL, Grid, as_vector
from conversion.masks import shrunk
from conversion.terms import Role
from conversion.volume import Volume
from models.sct.preprocessing import prepare_mr
from tests.models.sct.limbs import GRID, MUSCLE, SETTINGS, limb, tissues

DIXON = (Role.MR_DIXON_WATER, Role.MR_DIXON_FAT)


def prepared(volume):
    return prepare_mr({Role.MR_T1: volume}, [Role.MR_T1], SETTINGS)


def test_an_axial_scan_near_the_models_spacing_keeps_its_grid():
    grid = replace(GRID, spacing_mm=(1.4, 1.4, 3.5))
    assert prepared(Volume(limb().voxels, grid)).grid.matches(grid)


@settings(max_examples=8)
@given(st.sampled_from(["RAS", "LAI", "LIP", "PIR", "SRA"]), st.floats(0.01, 100))
def test_neither_axis_order_nor_gain_changes_the_input(orientation, gain):
    turned = Volume.from_sitk(sitk.DICOMOrient(limb().to_sitk(), orientation))
    plain, other = prepared(limb()), prepared(Volume(turned.voxels * gain, turned.grid))
    assert other.grid.matches(GRID)
    assert abs(other.channels - plain.channels).mean() < 0.01


def test_a_finer_scan_with_oblong_pixels_comes_to_the_models_spacing():
    fine = limb().resampled(GRID.axial((0.5, 0.7, 1.0)), outside=0)
    mr = prepared(fine)
    assert mr.grid.spacing_mm == (1.5, 1.5, 4.0)
    assert np.corrcoef(mr.channels.ravel(), limb().resampled(mr.grid, outside=0).voxels.ravel())[0, 1] > 0.98


def tilted_cylinder(degrees):
    turn = Rotation.from_euler("x", degrees, degrees=True).as_matrix()
    disc = np.hypot(*(np.indices(GRID.shape[1:]) - 32)) < 26
    grid = Grid(GRID.shape, GRID.spacing_mm, as_vector((0, 0, 0)), tuple(turn.ravel()))
    return Volume(np.broadcast_to(100.0 * disc, GRID.shape).copy(), grid)


def test_a_tilted_scan_gives_only_whole_axial_slices():
    scan = tilted_cylinder(8)
    mr = prepared(scan)
    assert mr.grid.direction == AXIAL
    assert mr.body.sum(axis=(1, 2)).min() > 0.97 * np.count_nonzero(scan.voxels[0])


def test_a_scan_too_tilted_for_whole_axial_slices_is_refused():
    with pytest.raises(InputError, match="tilted by 25 degrees"):
        prepared(tilted_cylinder(25))


def test_coil_shading_is_removed():
    shaded = limb().voxels * np.exp(np.linspace(-0.6, 0.6, GRID.shape[2]))
    muscle = shrunk(tissues() == MUSCLE, 1)
    corrected = prepared(Volume(shaded, GRID)).channels[0]
    assert (
        corrected[muscle].std() / corrected[muscle].mean() < shaded[muscle].std() / shaded[muscle].mean() / 3
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf])
def test_an_image_without_signal_is_refused(value):
    with pytest.raises(InputError, match="mr_t1 volume is empty"):
        prepared(Volume(np.full(GRID.shape, value, np.float32), GRID))


def test_a_field_of_view_that_is_no_patient_is_refused():
    with pytest.raises(InputError, match="no patient"):
        prepared(Volume(limb().voxels, replace(GRID, spacing_mm=(500.0, 500.0, 4.0))))


def test_a_missing_channel_is_refused():
    with pytest.raises(InputError, match="needs mr_dixon_fat"):
        prepare_mr({DIXON[0]: limb(DIXON[0])}, DIXON, SETTINGS)


def test_a_channel_that_covers_part_of_the_body_is_refused():
    water, fat = map(limb, DIXON)
    with pytest.raises(InputError, match="mr_dixon_fat volume covers only"):
        prepare_mr(dict(zip(DIXON, (water, fat.slab(slice(6))), strict=True)), DIXON, SETTINGS)
