import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from conversion.calibration.documents import shipped_curves
from conversion.errors import InputError
from conversion.masks import shrunk
from conversion.protons.beam import Beam
from conversion.registration.quality import Quality
from conversion.registration.transform import Registration
from conversion.terms import Quantity, Role
from conversion.volume import Volume
from models.bundle import SHIPPED_MODELS, open_bundle
from models.sct import pairs
from models.sct.architectures import WIDTHS, Architecture
from models.sct.evaluation.evaluate import evaluate_sct
from models.sct.evaluation.metrics import all_water, bulk_density, score
from models.sct.evaluation.ranges import Field, interval_figures
from models.sct.inference import SctPrediction, predict_sct
from models.sct.pairs import Pair, align_pair, find_cohort
from models.sct.settings import SctSettings
from models.sct.training import loop
from models.sct.training.calibration import calibrate_error, calibrate_range
from models.sct.training.learners import UNET_PATCHES
from models.sct.training.patches import PatchSampler, PatchShape, trusted_voxels
from models.sct.training.plan import Plan, split_patients
from models.sct.training.realignment import realigned
from models.sct.training.train import CHECKPOINT_FILE, train_sct
from tests.models.sct.limbs import GRID, MUSCLE, SETTINGS, limb, tissues, write_limbs

DIXON = (Role.MR_DIXON_WATER, Role.MR_DIXON_FAT)


@pytest.fixture(autouse=True)
def narrow_networks(monkeypatch):
    monkeypatch.setitem(WIDTHS, Architecture.SMALL, (16, 16))
    monkeypatch.setitem(UNET_PATCHES, Architecture.SMALL, (4, 32))
    monkeypatch.setitem(WIDTHS, Architecture.PIX2PIX, (8, 8, 8, 8, 8, 8))


@pytest.fixture(scope="module")
def stacks(tmp_path_factory):
    return write_limbs(tmp_path_factory.mktemp("limbs"), range(2))


@pytest.fixture(scope="module")
def pair(stacks):
    return align_pair(find_cohort(stacks, [Role.MR_T1]).patients[0], SETTINGS)


def test_two_channels_are_learnt_and_described_on_the_card(tmp_path):
    stacks = write_limbs(tmp_path / "limbs", range(2), (*DIXON, Role.CT))
    with pytest.raises(InputError, match="holds mr_dixon_fat and mr_dixon_water"):
        train_sct(stacks, Plan(name="dixon", steps=1), tmp_path / "model")
    bundle = train_sct(stacks, Plan(name="dixon", steps=250, roles=DIXON), tmp_path / "model").bundle
    sct = predict_sct(bundle, {role: limb(role, 9) for role in DIXON}).maps[Quantity.SCT]
    body, true_hu = tissues(9) > 0, limb(Role.CT, 9).voxels
    assert abs(sct.voxels - true_hu)[body].mean() < 0.5 * abs(true_hu[body]).mean()
    card = bundle.card
    assert (card.roles, card.imitated_kvp, card.scope.field_strengths_t) == (DIXON, 120, (1.5,))
    assert "Simulated twin-beam CT, 120 kVp" in card.imitated_ct
    assert card.figures["validation soft tissue within 95% interval (%)"] == pytest.approx(95, abs=1)
    assert card.simulated
    assert "LIMB" not in card.model_dump_json()


def test_an_interrupted_run_resumes_to_the_same_weights(stacks, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_SAVE_EVERY_S", 0)
    monkeypatch.setattr(loop, "_FIRST_REALIGNMENT_STEP", 2)
    plan, stages = Plan(name="limb", steps=6), []

    def keep_a_copy_midway(stage, done):
        if stage.startswith("training") and done == 4 / 6:
            shutil.copytree(tmp_path / "whole", tmp_path / "resumed")

    whole = train_sct(stacks, plan, tmp_path / "whole", progress=keep_a_copy_midway)
    with pytest.raises(InputError, match="unfinished run with other patients or options"):
        train_sct(stacks, replace(plan, steps=7), tmp_path / "resumed")
    resumed = train_sct(stacks, plan, tmp_path / "resumed", progress=lambda stage, _: stages.append(stage))
    assert sum(stage.startswith("training") for stage in stages) == 2
    assert resumed.bundle.card.weights_sha256 == whole.bundle.card.weights_sha256
    assert not (tmp_path / "resumed" / CHECKPOINT_FILE).exists()
    with pytest.raises(InputError, match="already holds a model"):
        train_sct(stacks, plan, tmp_path / "whole")


def test_a_folder_that_cannot_hold_the_run_is_refused(stacks, tmp_path):
    (tmp_path / CHECKPOINT_FILE).touch()
    with pytest.raises(InputError, match="is damaged"):
        train_sct(stacks, Plan(name="limb", steps=1), tmp_path)
    with pytest.raises(InputError, match="cannot be written to"):
        train_sct(stacks, Plan(name="limb", steps=1), tmp_path / CHECKPOINT_FILE / "model")


def test_pix2pix_trains_and_says_that_its_spread_is_not_its_error(stacks, tmp_path):
    plan = Plan(name="paper", steps=5, architecture=Architecture.PIX2PIX)
    prediction = predict_sct(train_sct(stacks, plan, tmp_path).bundle, {Role.MR_T1: limb()})
    assert prediction.maps[Quantity.SCT_UNCERTAINTY].voxels[prediction.mr.body].mean() > 1
    assert prediction.maps[Quantity.SCT].voxels[0, 0, 0] == -1000
    assert "dropout spread" in prediction.notes[0]


def test_patients_who_cannot_be_used_are_dropped_with_the_reason(tmp_path):
    write_limbs(tmp_path, [0, 1])
    write_limbs(tmp_path / "again", [1], [Role.CT])
    cohort = find_cohort(write_limbs(tmp_path, [2], [Role.MR_T1]), [Role.MR_T1])
    assert [scans.patient_id for scans in cohort.patients] == ["LIMB-0"]
    assert "2 volumes have the role ct" in cohort.dropped["LIMB-1"]
    assert "No volume has the role ct" in cohort.dropped["LIMB-2"]
    with pytest.raises(InputError, match=r"(?s)at least 2 patient.*LIMB-2: No volume"):
        cohort.require(2, "Training")


def test_the_split_is_by_patient_whatever_the_order(stacks):
    training, validation = split_patients(stacks, None, [Role.MR_T1])
    assert {scans.patient_id for scans in training.patients + validation.patients} == {"LIMB-0", "LIMB-1"}
    assert split_patients(stacks[::-1], None, [Role.MR_T1]) == (training, validation)
    with pytest.raises(InputError, match="LIMB-0, LIMB-1 would both train and validate"):
        split_patients(stacks, stacks, [Role.MR_T1])


def test_fine_tuning_validates_only_on_patients_that_no_model_learnt_from(stacks, tmp_path):
    first = train_sct(stacks, Plan(name="first", steps=1), tmp_path / "first").bundle
    learnt = SctSettings.from_card(first.card).learnt_series
    (taught,), (unlearnt,) = (cohort.patients for cohort in split_patients(stacks, None, [Role.MR_T1]))
    assert learnt == {taught.digest}
    assert split_patients(stacks, None, [Role.MR_T1], {unlearnt.digest})[1].patients == [taught]
    plan = Plan(name="second", steps=1, start=first)
    with pytest.raises(InputError, match=f"{taught.patient_id} would validate, but the first model"):
        train_sct(
            [unlearnt.ct, unlearnt.first_mr], plan, tmp_path, validation_stacks=[taught.ct, taught.first_mr]
        )


@pytest.mark.parametrize(
    ("quality", "reason"),
    [
        (Quality(agreement=0.1, turn_deg=179), "turned by 179 degrees"),
        (Quality(smallest_jacobian=-0.1), "folds"),
        (Quality(agreement=0.05), "agree by 0.05"),
    ],
)
def test_a_pair_whose_registration_cannot_be_trusted_is_refused(pair, monkeypatch, quality, reason):
    monkeypatch.setattr(pairs, "register", lambda *_, **__: replace(pair.ct_from_mr, quality=quality))
    with pytest.raises(InputError, match=reason):
        align_pair(pair.scans, SETTINGS)


def test_channels_of_two_sessions_are_refused(tmp_path):
    write_limbs(tmp_path / "first", [0], (DIXON[0], Role.CT))
    write_limbs(tmp_path / "second", [0], DIXON[1:])
    (scans,) = find_cohort(write_limbs(tmp_path, []), DIXON).patients
    with pytest.raises(InputError, match="different frames of reference"):
        align_pair(scans, SETTINGS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "../up"}, "cannot name a model"),
        ({"roles": (Role.CT,)}, "Name MR roles"),
        ({"roles": DIXON, "start": open_bundle(SHIPPED_MODELS / "t1-limb")}, "fine-tuning keeps both"),
    ],
)
def test_a_plan_that_cannot_work_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        Plan(**{"name": "limb", "steps": 1} | options)


def test_realignment_undoes_a_leftover_shift(pair):
    shift = np.eye(4)
    shift[:2, 3] = 2.0, -1.5
    true_hu = limb(Role.CT).voxels
    off = Pair.warped(pair.scans, pair.mr, pair.scans.load_ct(), Registration(shift))
    before, after = (abs(each.ct_hu - true_hu)[off.body].mean() for each in (off, realigned(off, true_hu)))
    assert after < before / 3


def test_gas_that_only_the_ct_shows_is_not_learnt(pair):
    gas = np.zeros(GRID.shape, bool)
    gas[5] = shrunk(tissues() == MUSCLE, 2)[5]
    assert trusted_voxels(pair)[gas].all()
    assert not trusted_voxels(replace(pair, ct_hu=np.where(gas, -1000, pair.ct_hu)))[gas].any()


def test_augmentation_moves_mr_and_ct_together(pair):
    twins = replace(pair, ct_hu=(1000 * pair.mr.channels[0]).astype(np.int16))
    patches = PatchSampler([twins], PatchShape(16, 48, 5, 1)).draw(0)
    for mr, ct_hu in zip(patches.mr[:, 2], patches.ct_hu[:, 0], strict=True):
        assert torch.corrcoef(torch.stack([mr.ravel(), ct_hu.ravel()]))[0, 1] > 0.85


def test_calibration_covers_bone_as_well_as_soft_tissue(pair):
    bone = pair.ct_hu > 250
    raw_hu = np.where(bone, 100, 20).astype(np.int16)
    sct_hu = (pair.ct_hu + np.random.default_rng(0).normal(0, np.where(bone, 200, 20))).astype(np.int16)
    maps = {Quantity.SCT: Volume(sct_hu, GRID), Quantity.SCT_UNCERTAINTY: Volume(raw_hu, GRID)}
    error = calibrate_error([pair], [SctPrediction(maps, pair.mr)])
    assert error.gain * np.array([20, 100]) ** error.power == pytest.approx([20, 200], rel=0.06)


def test_range_calibration_covers_the_error_that_it_meets_and_little_more(pair):
    curve = shipped_curves()["reference-120kvp"]
    sct_hu, sigma_hu = pair.ct_hu + 30 * pair.mr.body, np.where(pair.mr.body, 5, 0)
    maps = {Quantity.SCT: Volume(sct_hu, GRID), Quantity.SCT_UNCERTAINTY: Volume(sigma_hu, GRID)}
    prediction = SctPrediction(maps, pair.mr)
    calibration = calibrate_range([pair], [prediction], curve)
    field = Field.shot(pair, prediction, curve, Beam(gantry_deg=90))
    assert np.nanmedian(field.comparison.error_mm) < 0, "the sCT is denser, and the CT is the reference"
    whole, half = (
        interval_figures([field.comparison], [share * field.sigma_mm(calibration)]) for share in (1, 0.5)
    )
    assert whole["spots within 95% interval (%)"] >= 90 > half["spots within 95% interval (%)"]


def test_errors_are_ct_minus_sct_by_the_papers_regions(pair):
    bone = pair.ct_hu > 250
    figures = score(pair, pair.ct_hu - np.where(bone, 100, -10), np.full(GRID.shape, 20))
    assert (figures["bone mean error (HU)"], figures["soft tissue mean error (HU)"]) == (100, -10)
    assert figures["bone within 95% interval (%)"] == 0
    assert figures["soft tissue within 95% interval (%)"] == 100
    assert score(pair, pair.ct_hu + 40)["PSNR (dB)"] == pytest.approx(20 * np.log10(4071 / 40))


def test_a_perfect_image_beats_bulk_density_which_beats_water(pair):
    perfect, bulk, water = (score(pair, hu) for hu in (pair.ct_hu, bulk_density(pair), all_water(pair)))
    assert (perfect["SSIM"], perfect["bone Dice"], water["bone Dice"]) == (pytest.approx(1), 1, 0)
    assert 0 == perfect["body MAE (HU)"] < bulk["body MAE (HU)"] < water["body MAE (HU)"]


def test_an_evaluation_without_pairs_is_refused(stacks):
    with pytest.raises(InputError, match="No volume has the role mr_t2"):
        evaluate_sct(open_bundle(SHIPPED_MODELS / "simulated-pelvis-t2"), stacks, curve=None, beam=Beam())
