"""The tissue model: two tiny per-voxel networks.

The first turns the CT's neighbourhood into the factors that take the 80 keV image to density and SPR. The
second may move those factors a little, given MR. Arrays are (features, voxels), which multiplies quickest.
"""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from models.density.denoise import Neighbourhood

# The most that MR can change density or SPR, as a share of it.
MR_REACH = 0.01
_WIDTH = 32
# Both hidden layers of this many fit in a core's own cache.
_VOXELS_AT_ONCE = 3072
_CT_FEATURES = 8
_MR_FEATURES = 5
# Along the line from soft tissue to cortical bone, the excess rises by this share of the 80 keV image.
_BONE_LINE = 0.43


class Factors(NamedTuple):
    """Density and SPR per unit of the 80 keV image, the density's error, and the fat that MR should show."""

    density: Tensor
    spr: Tensor
    sigma_g_cm3: Tensor
    fat_fraction: Tensor


class MrSignals(NamedTuple):
    """Fat is relative to its level in the patient's fat, and the others to theirs in watery tissue."""

    water: Tensor
    fat: Tensor
    stir: Tensor

    @property
    def fat_fraction(self) -> Tensor:
        """Free of the MR's gain and bias field. It falls to 0 where there is no signal."""
        return self.fat / (self.water + self.fat).clamp(min=0.1)


class _Perceptron(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise((inputs, _WIDTH, _WIDTH, outputs)))

    def forward(self, values: Tensor) -> Tensor:
        return torch.cat([self._through_layers(part) for part in values.split(_VOXELS_AT_ONCE, dim=1)], dim=1)

    def _through_layers(self, values: Tensor) -> Tensor:
        for number, layer in enumerate(self.layers):
            weight, bias = layer.parameters()
            values = torch.addmm(bias[:, None], weight, values.relu_() if number else values)
        return values


class CtNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.perceptron = _Perceptron(_CT_FEATURES, len(Factors._fields))

    def forward(self, ct: Neighbourhood) -> Factors:
        density, spr, sigma, fat = self.perceptron(_ct_features(ct))
        return Factors(1 + 0.05 * density, 1 + 0.05 * spr, 0.006 * sigma.clamp(max=4).exp(), fat.sigmoid())


class MrNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.perceptron = _Perceptron(_CT_FEATURES + _MR_FEATURES, 3)

    def forward(self, ct: Neighbourhood, expected_fat: Tensor, mr: MrSignals) -> Tensor:
        """The shares by which to change density, SPR and the density's error, (3, voxels)."""
        fat = mr.fat_fraction
        signals = [
            2 * fat,
            2 * expected_fat,
            (6 * (fat - expected_fat)).clamp(-3, 3),
            (mr.water + mr.fat).clamp(0.05, 3).log(),
            mr.stir.clamp(0.05, 8).log(),
        ]
        changes: Tensor = self.perceptron(torch.cat([_ct_features(ct), torch.stack(signals)])).tanh()
        return changes * changes.new_tensor([[MR_REACH], [MR_REACH], [0.3]])


def _ct_features(ct: Neighbourhood) -> Tensor:
    """Wide views from air to teeth, and magnified ones of the narrow range that soft tissues share.

    `detail` is left out, so that the network cannot learn to blur it.
    """
    above_water = ct.monoenergetic - 1
    excess_share = ct.excess / ct.monoenergetic.clamp(min=0.3)
    off_bone_line = ct.excess - _BONE_LINE * (above_water - 0.05).relu()
    return torch.stack(
        [
            above_water,
            (12 * above_water).clamp(-2, 2),
            (6 * excess_share).clamp(-2, 3),
            (60 * excess_share).clamp(-3, 3),
            (25 * off_bone_line).clamp(-4, 4),
            (50 * ct.gradient).log1p() / 2,
            (100 * ct.monoenergetic_noise).log(),
            (30 * ct.excess_noise).log(),
        ]
    )
