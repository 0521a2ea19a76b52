"""Mutual information at chosen points of the fixed image, with what a Gauss-Newton step needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from conversion.registration.pyramid import Pyramid

_BINS = 64
_CANDIDATES_PER_POINT = 5
_FEWEST_POINTS = 100


@dataclass(frozen=True, eq=False)
class Probes:
    """Points of the fixed image, (n, 3), with its shades there and their gradients per millimetre."""

    points_mm: Tensor
    shades: Tensor
    gradients: Tensor

    def __len__(self) -> int:
        return len(self.shades)

    def __getitem__(self, which: Tensor | slice) -> "Probes":
        return Probes(self.points_mm[which], self.shades[which], self.gradients[which])


@dataclass(frozen=True, eq=False)
class Fit:
    """`information` is in nats.

    Moving a probe's partner by d raises its log-likelihood by about `slope * s - curvature * s**2 / 2`,
    where s is d along the probe's gradient. Both are 0 for a probe without a partner.
    """

    information: float
    inside: Tensor
    slope: Tensor
    curvature: Tensor


def choose_probes(fixed: Pyramid, spacing_mm: float, count: int, *, within_mm: NDArray[np.float64]) -> Probes:
    """About `count` voxels, mostly on edges, from the box around the (n, 3) points `within_mm`."""
    level = fixed.levels[spacing_mm]
    grid = level.grid
    bounds = grid.indices(within_mm)
    last = np.array(grid.shape[::-1]) - 1
    low, high = (np.rint(end).clip(0, last).astype(int) for end in (bounds.min(axis=0), bounds.max(axis=0)))
    columns, rows, slices = (high - low + 1).tolist()
    generator = torch.Generator().manual_seed(0)
    # One candidate from each run of voxels: spread evenly, and in the order of memory.
    total = columns * rows * slices
    run = max(1, total // (count * _CANDIDATES_PER_POINT))
    flat = torch.arange(0, total - run + 1, run)
    flat += torch.randint(run, flat.shape, generator=generator)
    indices = np.stack(np.unravel_index(flat.numpy(), (slices, rows, columns))[::-1]) + low[:, None]
    strides = np.array([1, grid.shape[2], grid.shape[2] * grid.shape[1]])
    flat = torch.from_numpy(indices[0] + indices[1] * strides[1] + indices[2] * strides[2])
    voxels = level.voxels.view(-1)
    slopes = []
    for axis in range(3):
        ahead, behind = torch.from_numpy(indices[axis] < last[axis]), torch.from_numpy(indices[axis] > 0)
        rise = fixed.shades(voxels[flat + ahead * strides[axis]]) - fixed.shades(
            voxels[flat - behind * strides[axis]]
        )
        # A one-sided difference shares its noise with the voxel, which would pass for a pull.
        slopes.append(rise * (ahead & behind) / (2 * grid.spacing_mm[axis]))
    strength = (
        (slopes[0] ** 2 + slopes[1] ** 2 + slopes[2] ** 2).sqrt_().clamp_(max=0.08 / spacing_mm).numpy()
    )
    chance = strength * (count / max(strength.sum(), 1e-12))
    kept = np.flatnonzero(torch.rand(len(flat), generator=generator).numpy() < chance)
    axes = torch.tensor(grid.direction, dtype=torch.float32).view(3, 3)
    return Probes(
        torch.from_numpy(grid.points_mm(indices.T[kept])).float(),
        fixed.shades(voxels[flat[kept]]),
        torch.stack([slope[kept] for slope in slopes], dim=1) @ axes.T,
    )


class Similarity:
    """Compares probes with the moving volumes at one resolution. The volumes' scores add up."""

    def __init__(self, probes: Probes, moving: Sequence[Pyramid], spacing_mm: float) -> None:
        self.probes = probes
        self.moving = moving
        self.spacing_mm = spacing_mm
        self._fixed_bins = _bins(probes.shades)
        self._gains = [torch.ones(len(probes)) for _ in moving]
        width = float(np.clip(2.0 * (10_000 / max(len(probes), 1)) ** (1 / 6), 1.2, 3.0))
        offsets = (torch.arange(_BINS)[:, None] - torch.arange(_BINS)) / width
        self._blur = torch.exp(-(offsets**2) / 2)
        self._blur /= self._blur.sum(dim=0)

    def fit(self, partners_mm: Tensor, *, among: Tensor | None = None) -> Fit:
        """Score the probes, or those `among` them, against the moving volumes at (n, 3) points."""
        information = 0.0
        slope, curvature = torch.zeros(2, len(self.probes))
        anywhere = torch.zeros(len(self.probes), dtype=torch.bool)
        for pyramid, gain in zip(self.moving, self._gains, strict=True):
            values, inside = pyramid.levels[self.spacing_mm].sample(partners_mm)
            if among is not None:
                inside &= among
            anywhere |= inside
            if inside.sum() < _FEWEST_POINTS:
                continue
            # Probes without a partner fall in one more cell, beyond the histogram.
            cells = (self._fixed_bins * _BINS + _bins(pyramid.shades(values / gain))).masked_fill_(
                ~inside, _BINS**2
            )
            counts = torch.bincount(cells, minlength=_BINS**2 + 1)[:-1].view(_BINS, _BINS)
            nats, tables = self._tables(counts.float())
            information += nats
            slope += tables[0].index_select(0, cells)
            curvature += tables[1].index_select(0, cells)
        return Fit(information, anywhere, slope, curvature)

    def _tables(self, counts: Tensor) -> tuple[float, Tensor]:
        """The mutual information of a joint histogram, and each cell's slope and curvature."""
        joint = self._blur @ (counts / counts.sum()) @ self._blur.T + 1e-12
        moving_share = joint.sum(dim=0)
        # Mixing in the marginal treats a share of the probes as outliers, such as gas that has moved.
        given_fixed = 0.95 * joint / (joint.sum(dim=1, keepdim=True) + 1e-4) + 0.05 * moving_share
        log_ratio = (given_fixed / moving_share).log()
        (rise,) = torch.gradient(log_ratio, spacing=1 / _BINS, dim=0)
        (bend,) = torch.gradient(rise, spacing=1 / _BINS, dim=0)
        tables = torch.stack([-rise, torch.maximum(-bend, rise**2)]).flatten(1)
        return float((counts * log_ratio).sum() / counts.sum()), torch.nn.functional.pad(tables, (0, 1))


def _bins(shades: Tensor) -> Tensor:
    return (shades * (_BINS - 1)).round_().long()
