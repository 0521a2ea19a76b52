"""What MR may and may not do to a simulated patient's maps."""

from functools import cache

import numpy as np
import pytest

from conversion.errors import InputError
from conversion.masks import grown
from conversion.registration.align import register
from conversion.terms import Quantity, Role
from conversion.volume import Volume
from models.bundle import SHIPPED_MODELS, open_bundle
from models.density.architectures import CT_ROLES, MR_ROLES
from models.density.inference import predict_density
from models.density.network import MR_REACH
from models.density.scoring import Maps
from models.simulation.patient import simulate_patient
from tests.conversion.calibration.projection import disc_calibration

WITH_MR, CT_ONLY = (open_bundle(SHIPPED_MODELS / name) for name in ("tissue-mr-de", "tissue-de"))


@cache
def case():
    patient = simulate_patient(3, shape=(12, 192, 256))
    volumes = {role: patient.scan(role) for role in (*CT_ROLES, *MR_ROLES)}
    registration = register(volumes[Role.CT_HIGH], [volumes[role] for role in MR_ROLES], same_frame=False)
    return patient, volumes, dict.fromkeys(MR_ROLES, registration)


def predict(bundle, spoil=lambda mr: mr):
    _, volumes, mr_from_ct = case()
    spoilt = spoil(np.stack([volumes[role].voxels for role in MR_ROLES]).astype(np.float32))
    mr = {role: Volume(voxels, volumes[role].grid) for role, voxels in zip(MR_ROLES, spoilt, strict=True)}
    return predict_density(bundle, volumes | mr, disc_calibration(), mr_from_ct)


def error_percent(prediction):
    patient = case()[0]
    truth = patient.density.voxels
    tissue = patient.body & (truth > 0.8)
    return 100 * np.abs(Maps.of(prediction).density_g_cm3[tissue] / truth[tissue] - 1).mean()


def test_good_mr_is_used_throughout_and_within_its_reach():
    with_mr, ct_only = predict(WITH_MR), predict(CT_ONLY)
    assert with_mr.mr_coverage > 0.99
    assert with_mr.mr_rejected < 0.03
    assert error_percent(with_mr) < 0.55
    changed, unchanged = Maps.of(with_mr).spr, Maps.of(ct_only).spr
    assert (changed != unchanged).any()
    assert (abs(changed - unchanged) <= MR_REACH * unchanged + 0.0011).all()


def test_the_couch_that_only_ct_sees_keeps_its_water_equivalent_thickness():
    patient, maps = case()[0], Maps.of(predict(WITH_MR))
    couch = ~grown(patient.body, 3) & (patient.density.voxels > 0.03)
    assert maps.spr[couch].sum() == pytest.approx(patient.spr.voxels[couch].sum(), rel=0.05)


def test_the_gain_of_each_image_does_not_matter():
    gains = np.reshape([0.1, 0.1, 40], (3, 1, 1, 1))
    assert Maps.of(predict(WITH_MR, lambda mr: mr * gains)).spr == pytest.approx(
        Maps.of(predict(WITH_MR)).spr, abs=0.0011
    )


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda mr: mr[[1, 0, 2]], id="fat-water swap"),
        pytest.param(lambda mr: np.roll(mr, 8, axis=3), id="misregistered"),
        pytest.param(lambda mr: np.random.default_rng(0).uniform(0, 900, mr.shape), id="noise"),
        pytest.param(lambda mr: mr * 0, id="blank"),
        pytest.param(lambda mr: mr * np.nan, id="not a number"),
        pytest.param(lambda mr: mr * np.reshape([1, 0, 1], (3, 1, 1, 1)), id="no fat image"),
    ],
)
def test_bad_mr_gives_exactly_the_ct_only_maps_and_says_so(spoil):
    prediction = predict(WITH_MR, spoil)
    for quantity, volume in predict(CT_ONLY).maps.items():
        assert np.array_equal(prediction.maps[quantity].voxels, volume.voxels)
    assert prediction.mr_rejected > 0.95
    assert "contradicts" in prediction.notes[0]


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda mr: np.roll(mr, 1, axis=2), id="one voxel off"),
        pytest.param(lambda mr: mr * np.exp(np.linspace(-1, 1, mr.shape[3])), id="strong bias"),
    ],
)
def test_a_mild_mr_fault_costs_under_a_hundredth_of_a_percent(spoil):
    assert error_percent(predict(WITH_MR, spoil)) < error_percent(predict(CT_ONLY)) + 0.01


def test_voxels_beyond_the_mr_come_from_ct_alone_and_are_marked():
    patient, volumes, mr_from_ct = case()
    half = {role: volumes[role].slab(slice(volumes[role].grid.shape[0] // 2)) for role in MR_ROLES}
    prediction = predict_density(WITH_MR, volumes | half, disc_calibration(), mr_from_ct)
    marked = prediction.maps[Quantity.CT_ONLY].voxels == 1
    tissue = patient.density.voxels > 0.8
    assert 0.2 < prediction.mr_coverage < 0.8
    assert marked[tissue].mean() == pytest.approx(1 - prediction.mr_coverage, abs=0.1)
    assert np.array_equal(Maps.of(prediction).spr[marked], Maps.of(predict(CT_ONLY)).spr[marked])


def test_a_missing_mr_series_is_refused_and_never_done_without():
    _, volumes, mr_from_ct = case()
    without_stir = {role: volume for role, volume in volumes.items() if role is not Role.MR_STIR}
    with pytest.raises(InputError, match="also needs mr_stir"):
        predict_density(WITH_MR, without_stir, disc_calibration(), mr_from_ct)
