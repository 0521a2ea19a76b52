"""Mutual information at the probes, with what a Gauss-Newton step needs.

The joint histogram gives the likelihood of a moving shade for each fixed shade. Its derivatives along the
fixed shade, times the fixed image's gradient, say which way each probe's partner should move. So a step
samples the moving image once and never needs its gradient.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from conversion.grid import Grid, as_vector
from conversion.registration.filters import blurred, gaussian_means
from conversion.registration.probes import ZONES, Probes
from conversion.registration.pyramid import Level, Pyramid

FEWEST_PROBES = 100
STEPS_PER_BIAS = 5
_BINS = 64
_CELLS = ZONES * _BINS * _BINS
# The share of probes taken to match nothing, such as gas that has moved.
_OUTLIERS = 0.05
_BIAS_NODE_MM = 15.0
_BIAS_SIGMA_MM = 20.0


@dataclass(frozen=True, eq=False)
class Fit:
    """`information` is in nats. `inside` tells which probes have a partner.

    Moving a probe's partner by d raises its log-likelihood by about `slope * s - curvature * s**2 / 2`,
    where s is d times the probe's gradient. Both are 0 for a probe without a partner.
    """

    information: float
    inside: Tensor
    slope: Tensor
    curvature: Tensor


class Similarity:
    """Compares probes with the moving volumes at one resolution. The volumes' scores add up."""

    def __init__(self, probes: Probes, moving: Sequence[Pyramid], spacing_mm: float) -> None:
        self.probes = probes
        self.spacing_mm = spacing_mm
        self._moving = moving
        self._rows = probes.zones * _BINS + _bins(probes.shades)
        self._strength = (probes.gradients.square() @ torch.ones(3)).sqrt()
        self._gains = [torch.ones(len(probes)) for _ in moving]
        # Fewer probes need a smoother histogram; the power is Scott's rule in two dimensions.
        self._blur = gaussian_means(_BINS, 7.0 / max(len(probes), FEWEST_PROBES) ** (1 / 6))

    def fit(self, partners_mm: Tensor, *, among: Tensor | None = None) -> Fit:
        """Score the probes, or those `among` them, against the moving volumes at (n, 3) points."""
        information = 0.0
        slope, curvature = torch.zeros(2, len(self.probes))
        anywhere = torch.zeros(len(self.probes), dtype=torch.bool)
        for image, gain in zip(self._moving, self._gains, strict=True):
            values, inside = image.levels[self.spacing_mm].sample(partners_mm)
            if among is not None:
                inside &= among
            anywhere |= inside
            # Probes without a partner fall in one more cell, beyond the histogram.
            cells = (self._rows * _BINS + _bins(image.shades(values / gain))).masked_fill_(~inside, _CELLS)
            counts = torch.bincount(cells, minlength=_CELLS + 1)[:-1].view(ZONES, _BINS, _BINS).float()
            if counts.sum() >= FEWEST_PROBES:
                nats, slopes, curvatures = self._tables(counts / counts.sum())
                information += nats
                slope += slopes.index_select(0, cells)
                curvature += curvatures.index_select(0, cells)
        # The histogram follows any shift that is the same across all edges of one shade. Its blur leaves
        # a net pull of that kind, which would never be met and would inflate the body step by step.
        strength = self._strength * anywhere
        net, total = (torch.bincount(self._rows, part) for part in (slope * strength, strength))
        slope -= (net / total.clamp(min=1e-12)).index_select(0, self._rows) * anywhere
        return Fit(information, anywhere, slope, curvature)

    def correct_bias(self, partners_mm: Tensor) -> None:
        """Estimate each MR's smooth gain, as its ratio to what the fixed shades predict."""
        points_mm = self.probes.points_mm
        low_mm = points_mm.amin(dim=0)
        i, j, k = ((points_mm - low_mm) / _BIAS_NODE_MM).round_().long().T
        shape = (int(k.max()) + 1, int(j.max()) + 1, int(i.max()) + 1)
        grid = Grid(shape, (_BIAS_NODE_MM,) * 3, as_vector(low_mm.numpy()))
        nodes = (k * shape[1] + j) * shape[2] + i
        for image, gain in zip(self._moving, self._gains, strict=True):
            if image.is_ct:
                continue
            values, inside = image.levels[self.spacing_mm].sample(partners_mm)
            totals, counts = (torch.bincount(self._rows, part * inside) for part in (values / gain, 1.0))
            expected = (totals / counts.clamp(min=1))[self._rows] * inside
            sums = [torch.bincount(nodes, part * expected, math.prod(shape)) for part in (values, expected)]
            seen, predicted = blurred(torch.stack(sums).view(2, *shape), grid, _BIAS_SIGMA_MM)
            doubt = 0.02 * predicted.mean() + 1e-12
            gain.copy_(Level((seen + doubt) / (predicted + doubt), grid).sample(points_mm)[0].clamp(min=0.2))

    def _tables(self, shares: Tensor) -> tuple[float, Tensor, Tensor]:
        """The information in a (zones, fixed, moving) histogram, and each cell's slope and curvature."""
        joint = self._blur.T @ shares @ self._blur + 1e-12
        given_fixed = joint / (joint.sum(dim=2, keepdim=True) + 1e-4)
        log_ratio = ((1 - _OUTLIERS) * given_fixed / joint.sum(dim=(0, 1)) + _OUTLIERS).log()
        (rise,) = torch.gradient(log_ratio, spacing=1 / _BINS, dim=1)
        (bend,) = torch.gradient(rise, spacing=1 / _BINS, dim=1)
        slopes, curvatures = (
            F.pad(table.flatten(), (0, 1)) for table in (-rise, torch.maximum(-bend, rise**2))
        )
        return float((shares * log_ratio).sum()), slopes, curvatures


def _bins(shades: Tensor) -> Tensor:
    return (shades * (_BINS - 1)).round_().long()
