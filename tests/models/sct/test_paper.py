from dataclasses import replace

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from conversion.masks import shrunk
from conversion.terms import Role
from conversion.volume import Volume
from models.sct.architectures import WIDTHS, Architecture
from models.sct.paper.pix2pix import Generator, hu_from_unit, patch_discriminator, unit_from_hu
from models.sct.paper.preprocessing import body_quantiles, corrected, matched
from models.sct.paper.sampling import sample_slices, sample_tile, tile_starts
from tests.models.sct.limbs import AIR, GRID, MUSCLE, limb, tissues

SMALL = (4, 8, 8, 8, 8)


def test_the_networks_have_pix2pixs_published_sizes():
    with torch.device("meta"):
        networks = Generator(1, WIDTHS[Architecture.PIX2PIX]), patch_discriminator(1, 64)
    assert [round(sum(p.numel() for p in each.parameters()) / 1e6, 1) for each in networks] == [54.4, 2.8]
    assert networks[0].tile == 256


@torch.no_grad()
def test_sharing_work_between_dropout_samples_equals_the_plain_loop():
    torch.manual_seed(0)
    generator, mr = Generator(2, SMALL), torch.rand(1, 6, 32, 32)
    masks = generator.dropout_masks(13)
    plain = [generator(mr, {layer: mask[[index]] for layer, mask in masks.items()}) for index in range(13)]
    assert torch.cat(plain).std(dim=0).mean() > 0.001
    torch.testing.assert_close(sample_tile(generator, mr, masks), torch.cat(plain), rtol=0, atol=1e-5)


def test_the_papers_slice_takes_four_corner_tiles():
    assert (tile_starts(500, 256), tile_starts(376, 256)) == ([0, 244], [0, 120])


@given(st.integers(256, 2000))
def test_tiles_leave_no_gap(length):
    starts = tile_starts(length, 256)
    assert (starts[0], starts[-1] + 256) == (0, length)
    assert (np.diff(starts) <= 256).all()


def test_overlapping_tiles_are_averaged():
    generator = Generator(1, SMALL)
    torch.nn.init.zeros_(generator.up[-1].weight)
    torch.nn.init.zeros_(generator.up[-1].bias)
    (hu,) = sample_slices(generator, np.ones((1, 1, 20, 50), np.float32), samples=3)
    assert hu.shape == (3, 20, 50)
    assert (hu == 400).all()


def test_ct_numbers_are_clipped_as_in_the_paper():
    hu = hu_from_unit(unit_from_hu(torch.tensor([-1000.0, 400, 2000])))
    assert hu.tolist() == [-600, 400, 1400]


def test_n4_and_diffusion_even_out_a_shaded_tissue():
    shaded = (limb().voxels * np.exp(np.linspace(-0.25, 0.25, GRID.shape[2])) / 1000).astype(np.float32)
    muscle = shrunk(tissues() == MUSCLE, 1)
    result = corrected(Volume(shaded, replace(GRID, spacing_mm=(1.0, 1.0, 3.0))), tissues() != AIR)
    assert result[muscle].std() / result[muscle].mean() < 0.8 * shaded[muscle].std() / shaded[muscle].mean()


def test_matching_undoes_another_scanners_gain_and_offset():
    ours, body = limb(Role.MR_T1).voxels[None].astype(np.float32), tissues() != AIR
    reference = body_quantiles(ours, body)
    result = matched(3 * ours + 40, body, reference.tolist())
    np.testing.assert_allclose(result, (ours / reference[0, -1]).clip(0, 1), atol=1e-4)
