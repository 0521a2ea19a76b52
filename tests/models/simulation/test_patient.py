import csv

import numpy as np
import pytest
from scipy import ndimage

from conversion.dicom.folders import find_stacks
from conversion.dicom.patterns import load_patterns
from conversion.dicom.pixels import load_volume
from conversion.images import read_image
from conversion.physics.material import WATER
from conversion.terms import Role
from models.simulation.patient import simulate_patient
from models.simulation.scanner import write_phantom, write_scans
from models.simulation.tissue_map import Tissue

COARSE = {"shape": (24, 112, 150), "spacing_mm": (3.0, 3.0, 5.0), "mr_spacing_mm": (3.0, 3.0, 5.0)}
BLADDER_MM = (0.0, -20.0, 24.0)


@pytest.fixture(scope="module")
def patient():
    return simulate_patient(1, **COARSE)


def core(patient, tissue):
    return ndimage.binary_erosion(patient.tissues == tissue, np.ones((1, 3, 3)))


def value_at(volume, point_mm):
    return volume.voxels[tuple(np.rint(volume.grid.indices(point_mm)).astype(int)[::-1])]


def test_seed_decides_the_patient(patient):
    assert np.array_equal(
        simulate_patient(1, **COARSE).scan(Role.MR_T2).voxels, patient.scan(Role.MR_T2).voxels
    )
    assert np.mean(simulate_patient(2, **COARSE).tissues[patient.body] != patient.tissues[patient.body]) > 0.2


@pytest.mark.parametrize("seed", range(8))
def test_body_is_whole_and_of_believable_make_up(seed):
    patient = simulate_patient(seed, **COARSE)
    shares = np.bincount(patient.tissues[patient.body], minlength=len(Tissue)) / patient.body.sum()
    assert not patient.body[:, [0, -1]].any()
    assert not patient.body[:, :, [0, -1]].any()
    assert 0.3 < shares[Tissue.FAT] < 0.65
    assert 0.2 < shares[Tissue.MUSCLE] < 0.5
    assert 0.04 < shares[Tissue.MARROW] + shares[Tissue.CORTEX] < 0.15


@pytest.mark.parametrize(
    ("tissue", "hu", "density"),
    [
        (Tissue.FAT, (-120, -70), (0.93, 0.97)),
        (Tissue.MUSCLE, (25, 55), (1.03, 1.06)),
        (Tissue.URINE, (0, 25), (1.0, 1.02)),
        (Tissue.MARROW, (100, 350), (1.05, 1.25)),
        (Tissue.AIR, (-1001, -995), (0, 0.01)),
    ],
)
def test_tissues_have_their_usual_values(patient, tissue, hu, density):
    inside = core(patient, tissue)
    assert hu[0] < patient.scan(Role.CT).voxels[inside].mean() < hu[1]
    assert density[0] < patient.density.voxels[inside].mean() < density[1]
    assert np.allclose(patient.spr.voxels[inside], patient.density.voxels[inside], rtol=0.12)


def test_bone_is_brighter_and_fat_darker_in_the_low_image(patient):
    difference = patient.scan(Role.CT_LOW).voxels - patient.scan(Role.CT_HIGH).voxels
    assert difference[patient.tissues == Tissue.CORTEX].mean() > 80
    assert difference[core(patient, Tissue.FAT)].mean() < -8


def test_known_transform_brings_the_mr_onto_the_anatomy(patient):
    fat = patient.anatomy.render(np.eye(len(Tissue), dtype=np.float32)[:, [Tissue.FAT] * 16])
    expected = fat.resampled(patient.mr_grid, outside=0, transform=patient.ct_from_mr.to_sitk())
    image = patient.scan(Role.MR_DIXON_FAT).voxels
    assert np.corrcoef(image.ravel(), expected.voxels.ravel())[0, 1] > 0.95
    assert np.corrcoef(image.ravel(), fat.resampled(patient.mr_grid, outside=0).voxels.ravel())[0, 1] < 0.8


def test_only_ct_sees_the_couch(patient):
    behind = np.s_[:, np.flatnonzero(patient.body.any(axis=(0, 2))).max() + 3 :]
    assert patient.hu.voxels[behind].max() > -600
    assert (patient.true_sct(patient.mr_grid).voxels[:, :, :3] < -990).all()
    assert patient.scan(Role.MR_T1).voxels[:, -8:].mean() < 0.03 * patient.scan(Role.MR_T1).voxels.max()


def test_planted_gas_can_be_on_one_scan_only(patient):
    gassy = patient.planted(Tissue.GAS, BLADDER_MM, 15, on_mr=False)
    assert value_at(gassy.scan(Role.CT), BLADDER_MM) < -950 < value_at(patient.scan(Role.CT), BLADDER_MM)
    assert np.array_equal(gassy.scan(Role.MR_T2).voxels, patient.scan(Role.MR_T2).voxels)


def test_planted_metal_saturates_and_iodine_favours_the_low_image(patient):
    assert value_at(patient.planted(Tissue.TITANIUM, BLADDER_MM, 12).scan(Role.CT), BLADDER_MM) == 3071
    enhanced = patient.planted(Tissue.IODINE, BLADDER_MM, 15)
    difference = enhanced.scan(Role.CT_LOW).voxels - enhanced.scan(Role.CT_HIGH).voxels
    assert difference[core(enhanced, Tissue.IODINE)].mean() > 40


def test_written_scans_are_recognised_as_a_scanners(patient, tmp_path):
    scans = {role: patient.scan(role) for role in Role if role.is_mr or role in ("ct", "ct_low", "ct_high")}
    write_scans(scans, tmp_path)
    stacks = find_stacks([tmp_path], load_patterns())
    assert sorted(stack.role for stack in stacks) == sorted(scans)
    assert len({stack.info.frame_uid for stack in stacks}) == 2
    for stack in stacks:
        assert stack.usable
        assert not stack.info.own_output
        assert stack.info.scanner.manufacturer == "SIMULATED"
        assert stack.grid.matches(scans[stack.role].grid)
        assert np.array_equal(load_volume(stack).voxels, scans[stack.role].voxels)


def test_phantom_table_describes_its_scan(tmp_path):
    high = read_image(write_phantom(tmp_path) / Role.CT_HIGH)
    with (tmp_path / "inserts.csv").open() as file:
        inserts = list(csv.DictReader(file))
    densities = [WATER.density_g_cm3, *(float(row["density_g_cm3"]) for row in inserts)]
    centres_mm = [(0, 0, 0), *((float(row["x_mm"]), float(row["y_mm"]), 0) for row in inserts)]
    numbers = [value_at(high, centre_mm) for centre_mm in centres_mm]
    assert abs(numbers[0]) < 40
    assert np.corrcoef(numbers, densities)[0, 1] > 0.99
