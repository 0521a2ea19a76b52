import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from models.density.denoise import estimate_noise, smooth_within_slices
from models.density.losses import density_loss, physics_loss, total_loss
from models.density.resnet import VoxelResNet
from models.density.scoring import mean_percentage_error


def noisy_pair(seed, shape=(1, 120, 120)):
    noise = torch.randn(2, *shape, generator=torch.Generator().manual_seed(seed))
    return torch.tensor([1.0, 0.0]).view(2, 1, 1, 1) + noise * torch.tensor([0.01, 0.03]).view(2, 1, 1, 1)


def test_noise_is_measured_despite_edges():
    pair = noisy_pair(0)
    pair[0, :, :, 60:] += 0.1
    assert estimate_noise(pair).flatten().tolist() == pytest.approx([0.01, 0.03], rel=0.15)


def test_the_excess_loses_most_of_its_noise():
    pair = noisy_pair(0)
    assert smooth_within_slices(pair, estimate_noise(pair)).excess.std() < 0.03 / 8


@given(st.integers(0, 1000), st.integers(1, 30), st.integers(1, 30))
def test_smoothing_keeps_the_sum_that_a_proton_sees(seed, rows, columns):
    pair = noisy_pair(seed, (1, rows, columns))
    pair[0, :, : rows // 2] += seed / 2000
    before = pair[0].sum().item()
    smoothed = smooth_within_slices(pair, torch.full((2, 1, 1, 1), 0.02))
    assert (smoothed.detail.sum().item(), smoothed.monoenergetic.sum().item()) == pytest.approx(
        (before, before), rel=1e-4
    )


def test_equations_1_to_3():
    density = torch.tensor([1.0, 2.0])
    of_density = density_loss(density, torch.tensor([1.1, 1.7]))
    of_physics = physics_loss(density, torch.tensor([1.0, 1.2]), torch.tensor([1.0, 2.2]))
    losses = [total_loss(of_density, of_physics, delta).item() for delta in (0, 0.5, 1)]
    assert losses == pytest.approx([0.05, 0.035, 0.02], rel=1e-4)


def test_equation_9_keeps_the_sign():
    assert mean_percentage_error(np.array([1.9, 2.0]), 2.0) == pytest.approx(-2.5)


def test_the_resnet_has_the_papers_layers_and_takes_four_or_seven_inputs():
    network = VoxelResNet()
    convolutions = [
        each for each in network.modules() if isinstance(each, torch.nn.Conv1d) and each.kernel_size[0] > 1
    ]
    blocks = [(channels, kernel, 2, 1) for channels in (64, 128, 256) for kernel in (3, 3, 2, 2)]
    assert [(each.out_channels, *each.kernel_size, *each.stride, *each.padding) for each in convolutions] == [
        (64, 7, 2, 3),
        (64, 3, 1, 0),
        *blocks,
    ]
    assert network(torch.zeros(4, 5)).shape == network(torch.zeros(7, 5)).shape == (5,)
