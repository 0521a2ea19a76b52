"""Each check against the fault that it is for, planted in a simulated patient."""

from dataclasses import replace

import numpy as np
import pytest

from conversion.checks.limits import CheckLimits
from conversion.terms import Quantity, Role
from conversion.volume import Volume
from models.density.inference import predict_density
from models.simulation.patient import simulate_patient
from models.simulation.tissue_map import Tissue
from node.pipeline.run import run_pipeline
from tests.node.pipeline.patients import DENSITY_ROLES, SCT_ROLES, failed, job_for, process, scans

MR_ROLES = [role for role in DENSITY_ROLES if role.is_mr]
BLADDER_MM, HIP_MM = (0, -20, 24), (88, 0, 0)


@pytest.fixture(scope="module")
def patient():
    return simulate_patient(7, shape=(28, 192, 256))


@pytest.fixture(scope="module")
def clean(patient):
    return scans(patient, (*DENSITY_ROLES, *SCT_ROLES))


@pytest.fixture
def density(clean):
    return {role: clean[role] for role in DENSITY_ROLES}


def changed(volumes, roles, change):
    return volumes | {role: Volume(change(volumes[role].voxels.copy()), volumes[role].grid) for role in roles}


def with_info(job, role, **facts):
    stack = job.stacks[role]
    stack = stack.model_copy(update={"info": stack.info.model_copy(update=facts)})
    return replace(job, stacks={**job.stacks, role: stack})


def test_mr_of_another_patient(home, density, tmp_path):
    other = scans(simulate_patient(8, shape=(28, 192, 256)), MR_ROLES)
    assert failed(process(home, density | other, tmp_path)) & {"registration", "deformation"}


def test_mr_that_is_noise(home, density, tmp_path):
    noise = changed(
        density, MR_ROLES, lambda mr: np.random.default_rng(0).integers(0, 500, mr.shape, np.int16)
    )
    assert "registration" in failed(process(home, noise, tmp_path))


def test_short_mr(home, density, tmp_path):
    short = density | {role: density[role].slab(slice(0, 20)) for role in MR_ROLES}
    assert failed(process(home, short, tmp_path)) == {"MR coverage"}


def test_body_beyond_the_round_ct_field(home, density, tmp_path):
    def narrow_field(volume):
        square = volume.voxels[:, :, 32:224].copy()
        square[:, np.hypot(*(np.indices((192, 192)) - 95.5)) > 96] = -1024
        origin_mm = tuple(volume.grid.points_mm((32, 0, 0)))
        return Volume(square, replace(volume.grid, shape=square.shape, origin_mm=origin_mm))

    cut = density | {role: narrow_field(density[role]) for role in (Role.CT_LOW, Role.CT_HIGH)}
    assert "CT truncation" in failed(process(home, cut, tmp_path))


@pytest.mark.parametrize(
    ("check", "tissue", "centre_mm", "radius_mm", "days"),
    [
        ("metal", Tissue.TITANIUM, HIP_MM, 6, {}),
        ("iodine", Tissue.IODINE, BLADDER_MM, 20, {"on_mr": False}),
        ("gas", Tissue.GAS, BLADDER_MM, 20, {"on_mr": False}),
        ("gas", Tissue.GAS, BLADDER_MM, 20, {"on_ct": False}),
    ],
)
def test_foreign_matter(home, patient, tmp_path, check, tissue, centre_mm, radius_mm, days):
    planted = patient.planted(tissue, centre_mm, radius_mm, **days)
    assert failed(process(home, scans(planted, DENSITY_ROLES), tmp_path)) == {check}


def test_fat_and_water_swapped_on_one_side(home, density, tmp_path):
    water, fat = density[Role.MR_DIXON_WATER], density[Role.MR_DIXON_FAT]
    left = np.arange(water.grid.shape[2]) > 0.7 * water.grid.shape[2]
    swapped = {
        Role.MR_DIXON_WATER: Volume(np.where(left, fat.voxels, water.voxels), water.grid),
        Role.MR_DIXON_FAT: Volume(np.where(left, water.voxels, fat.voxels), fat.grid),
    }
    assert "fat-water swap" in failed(process(home, density | swapped, tmp_path))


def test_low_and_high_swapped(home, density, tmp_path):
    swapped = {Role.CT_LOW: density[Role.CT_HIGH], Role.CT_HIGH: density[Role.CT_LOW]}
    assert "low and high" in failed(process(home, density | swapped, tmp_path))


def test_faults_in_the_header(home, density, tmp_path):
    job = with_info(job_for(home, density, tmp_path), Role.CT_LOW, contrast_agent="Iohexol")
    job = with_info(job, Role.MR_STIR, distortion_corrected=False)
    assert failed(run_pipeline(job)) == {"contrast agent", "distortion correction"}


def test_network_that_reads_three_percent_high(home, density, tmp_path, monkeypatch):
    def biased(*arguments):
        prediction = predict_density(*arguments)
        prediction.maps[Quantity.DENSITY].voxels[...] += 30
        return prediction

    monkeypatch.setattr("node.pipeline.density.predict_density", biased)
    assert failed(process(home, density, tmp_path)) == {"empirical model"}


def test_site_limits_apply(home, density, tmp_path):
    limits = CheckLimits(min_registration_agreement=0.9, max_deformation_mm=0.1, min_jacobian=1)
    job = replace(job_for(home, density, tmp_path), limits=limits)
    assert failed(run_pipeline(job)) == {"registration", "deformation", "folding"}


def test_body_beyond_the_mr(home, clean, tmp_path):
    mr = clean[Role.MR_T2]
    voxels = np.ascontiguousarray(mr.voxels[:, :, :180])
    cut = Volume(voxels, replace(mr.grid, shape=voxels.shape))
    assert "MR truncation" in failed(process(home, {Role.MR_T2: cut}, tmp_path))


def test_another_sequence_under_the_models_name(home, clean, tmp_path):
    assert "model scope" in failed(process(home, {Role.MR_T2: clean[Role.MR_DIXON_FAT]}, tmp_path))


def test_signal_void_that_becomes_false_gas_or_bone(home, patient, tmp_path):
    void = patient.planted(Tissue.GAS, (0, 0, 20), 60, on_ct=False)
    assert {"bulk density", "range"} <= failed(process(home, scans(void, SCT_ROLES), tmp_path))


def test_gas_on_the_ct_that_the_sct_lacks(home, patient, tmp_path):
    gassy = patient.planted(Tissue.GAS, BLADDER_MM, 25, on_mr=False)
    assert {"gas", "range"} <= failed(process(home, scans(gassy, SCT_ROLES), tmp_path))


def test_range_against_a_twin_beam_pair(home, patient, tmp_path):
    gassy = patient.planted(Tissue.GAS, BLADDER_MM, 25, on_mr=False)
    result = process(home, scans(gassy, (Role.MR_T2, Role.CT_LOW, Role.CT_HIGH)), tmp_path)
    assert failed(result) == {"gas", "range"}
    assert "dual-energy CT" in result.summary.checks[-1].reason
