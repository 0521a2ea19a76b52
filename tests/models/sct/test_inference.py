"""The shipped limb model, on real scans."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage

from conversion.calibration.documents import shipped_curves
from conversion.dicom.folders import find_stacks
from conversion.dicom.patterns import load_patterns
from conversion.dicom.pixels import load_volume
from conversion.errors import InputError
from conversion.grid import AXIAL
from conversion.images import read_image
from conversion.masks import shrunk
from conversion.protons.beam import Beam
from conversion.protons.medium import Medium
from conversion.protons.ranges import spot_ranges
from conversion.terms import Product, Quantity, Role
from conversion.volume import Volume
from models.bundle import SHIPPED_MODELS, open_bundle
from models.sct.architectures import WIDTHS, Architecture
from models.sct.inference import predict_sct
from models.sct.range_uncertainty import range_sigma_mm
from models.sct.scope import check_scope
from models.sct.unet import UNet
from models.simulation.patient import simulate_patient

LIMB, PELVIS = (open_bundle(SHIPPED_MODELS / name) for name in ("t1-limb", "simulated-pelvis-t2"))
SLAB = slice(14, 20)


@pytest.fixture(scope="module")
def stack(data):
    (stack,) = find_stacks([data / "mr-as-scanned" / "STS_001"], load_patterns())
    return stack


@pytest.fixture(scope="module")
def thigh(stack):
    return load_volume(stack)


@pytest.fixture(scope="module")
def prediction(thigh):
    return predict_sct(LIMB, {Role.MR_T1: thigh})


def hu_of(volume):
    return predict_sct(LIMB, {Role.MR_T1: volume}).maps[Quantity.SCT].voxels


def scope_by_content(stack, volume):
    """The header is that of a limb T1, so only the pixels can object."""
    return check_scope(LIMB, {Role.MR_T1: stack}, predict_sct(LIMB, {Role.MR_T1: volume}))


def test_a_raw_scan_gives_a_whole_thigh_with_real_air_and_dense_bone(prediction):
    sct, body = prediction.maps[Quantity.SCT], prediction.mr.body
    assert (sct.voxels.dtype, sct.grid.direction) == (np.int16, AXIAL)
    assert sct.grid.spacing_mm[0] == sct.grid.spacing_mm[1]
    assert np.median(sct.voxels[~body]) == -1000
    assert np.mean(sct.voxels[prediction.mr.signal & shrunk(body, 3)] < -300) < 0.001
    assert (ndimage.binary_fill_holes(sct.voxels[30] > -300) == (sct.voxels[30] > -300)).all()
    assert 10 < np.median(sct.voxels[body]) < 70
    assert np.median(sct.voxels.max(axis=(1, 2))) > 1200


def test_the_femur_runs_unbroken_through_every_slice(prediction):
    labels, _ = ndimage.label(prediction.maps[Quantity.SCT].voxels > 500)
    femur = labels == np.bincount(labels[labels > 0]).argmax()
    areas = femur.sum(axis=(1, 2))
    assert areas.min() > 200
    assert np.median(abs(np.diff(areas)) / areas[1:]) < 0.03


def test_bone_is_less_certain_than_muscle(prediction):
    hu, sigma_hu = (prediction.maps[q].voxels for q in (Quantity.SCT, Quantity.SCT_UNCERTAINTY))
    assert np.median(sigma_hu[hu > 250]) > 3 * np.median(sigma_hu[(hu > 0) & (hu < 80)]) > 0


def test_range_is_less_certain_through_the_femur(prediction):
    sct = Medium.from_hu(prediction.maps[Quantity.SCT], shipped_curves()[LIMB.card.hu_curve])
    ranges = spot_ranges(sct, Beam())
    sigma_mm = range_sigma_mm(LIMB, prediction, ranges, sct)
    densest_hu = ranges.profiles(ranges.rays.sample(sct.volume, outside=-1000)).max(axis=1)
    assert 10 > np.median(sigma_mm[densest_hu > 500]) > np.median(sigma_mm[densest_hu < 100]) > 0.3
    bare = LIMB.card.model_copy(update={"settings": LIMB.card.settings | {"range_error": None}})
    assert range_sigma_mm(replace(LIMB, card=bare), prediction, ranges, sct) is None


def test_a_processor_without_bfloat16_gives_the_same_image(thigh, monkeypatch):
    mixed = hu_of(thigh.slab(SLAB))
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    assert abs(hu_of(thigh.slab(SLAB)) - mixed).mean() < 2


def test_the_large_network_takes_several_channels():
    with torch.device("meta"):
        network = UNet(3, WIDTHS[Architecture.LARGE])
        hu, log_error = network(torch.empty(2, 15, 160, 160))
    assert hu.shape == log_error.shape == (2, 160, 160)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"product": Product.DENSITY}, "makes density, not sct"),
        ({"architecture": "transformer"}, "bad settings"),
        ({"settings": LIMB.card.settings | {"widths": [8, 8]}}, "do not fit the network"),
    ],
)
def test_a_card_that_does_not_fit_is_refused(thigh, change, message):
    with pytest.raises(InputError, match=message):
        predict_sct(replace(LIMB, card=LIMB.card.model_copy(update=change)), {Role.MR_T1: thigh.slab(SLAB)})


def test_a_real_thigh_with_absent_tags_is_in_scope(stack, prediction):
    assert stack.info.echo_time_ms is None
    bare = stack.model_copy(update={"info": stack.info.model_copy(update={"body_part": ""})})
    assert check_scope(LIMB, {Role.MR_T1: stack}, prediction).passed
    assert check_scope(LIMB, {Role.MR_T1: bare}, prediction).passed


@pytest.mark.parametrize(
    ("tags", "objection"),
    [
        ({"body_part": "Head"}, "shows Head"),
        ({"field_strength_t": 3.0}, "at 3 T, not 1.5 T"),
        ({"echo_time_ms": 11.0}, "echo time (ms) is 11"),
        ({"repetition_time_ms": 500.0}, "repetition time (ms) is 500"),
    ],
)
def test_a_header_outside_the_scope_is_named(stack, prediction, tags, objection):
    bundle = replace(LIMB, card=LIMB.card.model_copy(update={"scope": PELVIS.card.scope}))
    other = stack.model_copy(update={"info": stack.info.model_copy(update={"body_part": "pelvis"} | tags)})
    check = check_scope(bundle, {Role.MR_T1: other}, prediction)
    assert (check.passed, check.value) == (False, 1)
    assert objection in check.reason


def test_slices_too_thick_are_out_of_scope(stack, prediction):
    thick = stack.model_copy(update={"grid": replace(stack.grid, spacing_mm=(0.5, 0.5, 10.0))})
    assert "slice spacing (mm) is 10" in check_scope(LIMB, {Role.MR_T1: thick}, prediction).reason


@pytest.mark.parametrize("path", ["awkward-dicom/pelvis-t2-siemens/repeat-a", "mr-ct-pairs/train/STS_008/ct"])
def test_another_real_image_is_held_by_its_content(data, stack, path):
    assert not scope_by_content(stack, read_image(data / path)).passed


@pytest.mark.parametrize(
    ("muscle", "fat"),
    [(1.0, 0.1), (0.04, 1.0), (0.08, 1.0), (0.9, 0.8)],
    ids=["Dixon water", "Dixon fat", "heavy T2", "flat, like CT"],
)
def test_the_thigh_in_another_contrast_is_held(stack, thigh, muscle, fat):
    slab = thigh.slab(SLAB)
    levels = np.array([0.05, 0.15, 0.35, 0.65]) * np.percentile(slab.voxels, 99)
    assert scope_by_content(stack, slab).passed
    other = np.interp(slab.voxels, levels, (0, muscle, muscle, fat)) + slab.voxels / levels[-1] / 50
    assert not scope_by_content(stack, Volume(other, slab.grid)).passed


def test_noise_is_held(stack, thigh):
    grid = thigh.grid.slab(SLAB)
    assert not scope_by_content(stack, Volume(np.random.default_rng(0).rayleigh(50, grid.shape), grid)).passed


def test_a_simulated_pelvis_t2_is_held_by_the_limb_model(stack):
    assert not scope_by_content(stack, simulate_patient(1, shape=(4, 192, 256)).scan(Role.MR_T2)).passed
