"""Runs the tissue model on a slab. MR only adjusts the CT's answer, and only where the two agree."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from conversion.device import compute_device
from models.bundle import Bundle
from models.density.batches import apply_where
from models.density.denoise import Neighbourhood, estimate_noise, smooth_between_slices, smooth_within_slices
from models.density.mr import AlignedMr
from models.density.network import CtNetwork, MrNetwork, MrSignals
from models.density.slab import AIR_BELOW, Estimate, Slab

_BATCH = 32_768
# MR's voxels are coarser than the CT's, and its correction is small: every second row and column will do.
_HALF = (slice(None), slice(None, None, 2), slice(None, None, 2))
_TRUST_BLOCK = 6
_FAT_FRACTION_TOLERANCE = 0.35
_PLAINLY_FAT = 0.955
_LEAST_SIGNAL = 0.15
_MOST_GRAIN = 0.25
_MOST_WRONG_NEARBY = 0.15
_MOST_WRONG_IN_SLICE = 0.08
_STRAY_VOXELS = 10


class TissueModel:
    def __init__(self, bundle: Bundle) -> None:
        self._ct, self._mr = CtNetwork(), MrNetwork()
        networks = nn.ModuleDict({"ct": self._ct})
        if any(role.is_mr for role in bundle.card.roles):
            networks["mr"] = self._mr
        bundle.load_into(networks)
        networks.to(compute_device())
        self._sigma_scale = bundle.card.settings["sigma_scale"]

    def estimate(self, slab: Slab, mr: AlignedMr | None) -> Estimate:
        pair = torch.stack([slab.monoenergetic, slab.monoenergetic - slab.electron_density]).to(
            compute_device()
        )
        noise = estimate_noise(pair)
        smooth_between_slices(pair, noise)
        ct = smooth_within_slices(pair[:, slab.own], noise[:, slab.own])
        matter = ct.monoenergetic > AIR_BELOW
        factors = apply_where(
            lambda columns: torch.stack(self._ct(Neighbourhood(*columns))),
            ct,
            matter,
            outputs=4,
            batch=_BATCH,
        )
        mr_used = self._adjust(factors, ct, slab, mr) if mr else None
        factors[:2] *= ct.detail
        factors[2] *= self._sigma_scale
        return Estimate(factors[:3], mr_used)

    def _adjust(self, factors: Tensor, ct: Neighbourhood, slab: Slab, mr: AlignedMr) -> Tensor | None:
        signals, covered = mr.on(slab.grid.cut(_HALF))
        if not covered.any():
            return None
        signals = MrSignals(*(signal.to(factors.device) for signal in signals))
        ct, expected_fat = Neighbourhood(*(each[_HALF] for each in ct)), factors[3][_HALF]
        trusted = _trusted(ct, expected_fat, signals, covered.to(factors.device))
        count = len(ct)
        changes = apply_where(
            lambda rows: self._mr(Neighbourhood(*rows[:count]), rows[count], MrSignals(*rows[count + 1 :])),
            (*ct, expected_fat, *signals),
            trusted & (ct.monoenergetic > AIR_BELOW),
            outputs=3,
            batch=_BATCH,
        )
        factors[:3] *= _enlarged(changes.add_(1), 2, slab.grid.shape)
        return _enlarged(trusted, 2, slab.grid.shape)


def _trusted(ct: Neighbourhood, expected_fat: Tensor, mr: MrSignals, covered: Tensor) -> Tensor:
    """Where MR shows the fat and water that the CT does, both nearby and in the slice as a whole.

    A swap, a misregistration, a void or mere noise each break that agreement.
    """
    judged = covered & ((ct.monoenergetic - 1).abs() < 0.12) & (ct.gradient < 0.04)
    signal = mr.water + mr.fat
    wrong = (mr.fat_fraction - expected_fat).abs() > _FAT_FRACTION_TOLERANCE
    wrong |= (signal < _LEAST_SIGNAL) | ((signal - signal.roll(1, -1)).abs() > _MOST_GRAIN * signal)
    wrong &= judged
    fatty = ct.monoenergetic < _PLAINLY_FAT
    masks = torch.stack([wrong, judged, wrong & fatty, judged & fatty]).float()
    counts = F.avg_pool2d(masks, _TRUST_BLOCK, ceil_mode=True, divisor_override=1)
    wrong_nearby, judged_nearby = F.avg_pool2d(counts[:2], 3, stride=1, padding=1)
    wrong_all, judged_all, wrong_fat, judged_fat = counts.sum(dim=(2, 3), keepdim=True)
    agreeing = (
        (wrong_nearby <= _MOST_WRONG_NEARBY * judged_nearby)
        & (wrong_all < _MOST_WRONG_IN_SLICE * judged_all)
        # A lean slice has too little fat to sway the count above, yet only its fat tests the fat image.
        & (wrong_fat <= _MOST_WRONG_NEARBY * judged_fat + _STRAY_VOXELS)
    )
    return covered & _enlarged(agreeing, _TRUST_BLOCK, tuple(covered.shape))


def _enlarged(images: Tensor, times: int, shape: tuple[int, ...]) -> Tensor:
    wide = torch.stack([images] * times, dim=-1).flatten(-2).repeat_interleave(times, dim=-2)
    return wide[..., : shape[-2], : shape[-1]]
