from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from conversion.errors import InputError
from conversion.grid import Grid
from conversion.physics import tissues
from conversion.physics.material import AIR
from conversion.physics.spectra import TWIN_BEAM_HIGH, TWIN_BEAM_LOW
from conversion.terms import Quantity, Role
from conversion.volume import Volume
from models.bundle import SHIPPED_MODELS, open_bundle
from models.density.architectures import CT_ROLES
from models.density.inference import predict_density
from models.density.scoring import Maps, score_inserts, summarise_scores
from tests.conversion.calibration.projection import disc_calibration, ring, scan_discs
from tests.models.density.targets import assert_meets_targets

CT_ONLY = open_bundle(SHIPPED_MODELS / "tissue-de")


def from_ct(low, high, **others):
    volumes = {Role.CT_LOW: low, Role.CT_HIGH: high, **{Role(role): each for role, each in others.items()}}
    return predict_density(CT_ONLY, volumes, disc_calibration(), {})


@cache
def discs():
    materials = (
        tissues.CORTICAL_BONE,
        tissues.LUNG,
        tissues.LIVER,
        tissues.BONES[3],
        AIR,
        tissues.FATTY_TISSUES[0],
        tissues.BLOOD,
    )
    return scan_discs(ring(materials, 280), 280, pixel_mm=1.2, slices=10)


def test_back_projected_phantom_of_other_tissues_meets_the_targets():
    scan = discs()
    figures = summarise_scores(score_inserts(scan.located(), Maps.of(from_ct(scan.low, scan.high))))
    assert_meets_targets(figures)


def layers(materials, noise_hu=10):
    """A 200 mm square with one material in each slice."""
    grid, random = Grid((len(materials), 100, 100), (2.0, 2.0, 3.0)), np.random.default_rng(0)
    means = (
        [[[beam.ct_number(each, 220)]] for each in materials] for beam in (TWIN_BEAM_LOW, TWIN_BEAM_HIGH)
    )
    return [Volume(random.normal(hu, noise_hu, grid.shape).astype(np.int16), grid) for hu in means]


def test_an_edge_between_slices_stays_sharp():
    materials = [tissues.MUSCLE] * 8 + [tissues.ADIPOSE] * 3 + [tissues.MUSCLE, AIR]
    density = Maps.of(from_ct(*layers(materials))).density_g_cm3
    assert density.mean(axis=(1, 2)) == pytest.approx([each.density_g_cm3 for each in materials], abs=0.006)


@pytest.mark.parametrize(
    "device", [tissues.CARBON_FIBRE, tissues.THERMOPLASTIC, tissues.ACRYLIC, tissues.FOAM]
)
def test_couch_and_mask_materials_get_their_own_values(device):
    maps = Maps.of(from_ct(*layers([device] * 3)))
    assert maps.density_g_cm3.mean() == pytest.approx(device.density_g_cm3, rel=0.03, abs=0.005)
    assert maps.spr.mean() == pytest.approx(device.spr, rel=0.03, abs=0.005)


def test_uncertainty_grows_with_noise():
    quiet, noisy = (Maps.of(from_ct(*layers([tissues.MUSCLE] * 3, hu))).sigma_g_cm3.mean() for hu in (5, 25))
    assert noisy > 2 * quiet


def test_metal_gets_no_tissues_value():
    low, high = layers([tissues.MUSCLE] * 3)
    for volume in (low, high):
        volume.voxels[1, 40:50, 40:50] = 3071
    maps = Maps.of(from_ct(low, high))
    assert (maps.density_g_cm3[1, 45, 45], maps.sigma_g_cm3[1, 45, 45]) == pytest.approx((4.5, 2))


def test_air_and_padding_alone_give_air():
    padding = Volume(np.full((1, 37, 21), -3024, np.int16), Grid((1, 37, 21), (1.0, 1.0, 1.0)))
    assert (from_ct(padding, padding).maps[Quantity.DENSITY].voxels == -999).all()


def scanner_maps(scan, scale):
    maps = disc_calibration().spectral.maps(scan.low, scan.high)
    electron_density, monoenergetic = (Volume(1000 * (scale * each - 1), scan.low.grid) for each in maps)
    return {"ct_electron_density": electron_density, "ct_monoenergetic": monoenergetic}


def test_the_scanners_own_maps_are_used_when_given():
    scan = discs()
    ours, theirs = (Maps.of(from_ct(scan.low, scan.high, **maps)) for maps in ({}, scanner_maps(scan, 1.02)))
    assert theirs.density_g_cm3.mean() / ours.density_g_cm3.mean() == pytest.approx(1.02, abs=0.005)


def test_a_scanner_map_on_another_scale_is_refused():
    scan = discs()
    with pytest.raises(InputError, match=r"ct_electron_density series gives 1\.\d+ of water"):
        from_ct(scan.low, scan.high, **scanner_maps(scan, 1.1))


def test_weights_that_do_not_fit_the_card_are_refused():
    card = open_bundle(SHIPPED_MODELS / "tissue-mr-de").card.model_copy(update={"roles": CT_ROLES})
    bundle = replace(CT_ONLY, folder=SHIPPED_MODELS / "tissue-mr-de", card=card)
    with pytest.raises(InputError, match="do not fit the network"):
        predict_density(bundle, dict(zip(CT_ROLES, layers([AIR]), strict=True)), disc_calibration(), {})


def test_the_number_of_threads_changes_neither_the_maps_nor_torchs_setting():
    pair, usual, densities = layers([tissues.MUSCLE, tissues.ADIPOSE] * 10), torch.get_num_threads(), []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        densities.append(from_ct(*pair).maps[Quantity.DENSITY].voxels)
        after = torch.get_num_threads()
        torch.set_num_threads(usual)
        assert after == threads
    assert np.array_equal(*densities)


def test_low_and_high_on_different_grids_are_refused():
    low, high = layers([tissues.MUSCLE])
    with pytest.raises(InputError, match="different grids"):
        from_ct(Volume(low.voxels, replace(low.grid, origin_mm=(0.0, 0.0, 5.0))), high)
