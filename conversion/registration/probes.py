"""The points of the fixed image at which the two images are compared."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from conversion.registration.pyramid import MIDDLE_MM, Level, Pyramid, moved

# One shade means one tissue inside an organ, and a mixture at the skin or beside bone. So probes are
# sorted into zones, each with its own joint histogram: two across the skin, the rest by their surroundings.
_SKIN_DEPTHS = torch.tensor([0.55, 0.85])
_SURROUNDING_SHADES = torch.tensor([0.38, 0.48, 0.56, 0.63, 0.72])
SKIN_ZONES = len(_SKIN_DEPTHS)
ZONES = SKIN_ZONES + len(_SURROUNDING_SHADES) + 1

_LEAST_DEPTH = 0.2
# The skin is the strongest edge but the least trustworthy: couch, coils and blankets all touch it.
_SKIN_SHARE = 0.3
_CANDIDATES_PER_PROBE = 6
# An edge that rises by more than this shade in a voxel is no more likely to be chosen.
_STRONG_EDGE = 0.08


@dataclass(frozen=True, eq=False)
class Probes:
    """Points, (n, 3), with the fixed image's shades there, their gradients per millimetre, and zones."""

    points_mm: Tensor
    shades: Tensor
    gradients: Tensor
    zones: Tensor

    def __len__(self) -> int:
        return len(self.shades)


def choose_probes(fixed: Pyramid, spacing_mm: float, count: int, *, within_mm: NDArray[np.float64]) -> Probes:
    """At most about `count` voxels of the body, mostly on edges, from the box around (n, 3) points."""
    level = fixed.probed_levels[spacing_mm]
    generator = torch.Generator().manual_seed(count)
    boxes = [level.grid.indices(corners_mm) for corners_mm in (within_mm, fixed.body_corners_mm)]
    low = np.rint(np.max([box.min(axis=0) for box in boxes], axis=0)).clip(0)
    high = np.minimum(np.rint(np.min([box.max(axis=0) for box in boxes], axis=0)) + 1, level.grid.shape[::-1])
    indices = _spread(low.astype(int), high.astype(int), count * _CANDIDATES_PER_PROBE, generator)
    points_mm = moved(level.grid.patient_from_index, indices.float())
    gradients = _index_gradients(fixed, level, indices) / torch.tensor(level.grid.spacing_mm)
    strength = (gradients.square() @ torch.ones(3)).sqrt_().clamp_(max=_STRONG_EDGE / spacing_mm).numpy()
    chance = strength * (count / max(strength.sum(), 1e-12))
    drawn = torch.from_numpy(np.flatnonzero(torch.rand(len(chance), generator=generator).numpy() < chance))
    depth, _ = fixed.depth.sample(points_mm[drawn])
    spared = torch.rand(len(drawn), generator=generator) < _SKIN_SHARE
    wanted = depth > torch.where(spared, _LEAST_DEPTH, _SKIN_DEPTHS[-1])
    kept, depth = drawn[wanted], depth[wanted]
    zones = torch.bucketize(depth, _SKIN_DEPTHS)
    if spacing_mm < MIDDLE_MM:
        surroundings = fixed.shades(fixed.levels[MIDDLE_MM].sample(points_mm[kept])[0])
        zones += (zones == SKIN_ZONES) * torch.bucketize(surroundings, _SURROUNDING_SHADES)
    axes = torch.tensor(level.grid.direction, dtype=torch.float32).view(3, 3)
    shades = fixed.shades(level.voxels[tuple(indices[kept].T.flip(0))])
    return Probes(points_mm[kept], shades, gradients[kept] @ axes.T, zones)


def _spread(low: NDArray[np.int_], high: NDArray[np.int_], count: int, generator: torch.Generator) -> Tensor:
    """(n, 3) voxel indices in a box, one from each run of voxels: even, and in the order of memory."""
    columns, rows, slices = (high - low).clip(0).tolist()
    total = columns * rows * slices
    run = max(1, total // count)
    flat = (torch.arange(total // run) * run + torch.randint(run, (total // run,), generator=generator)).int()
    lines = flat.numpy() // max(columns, 1)
    planes = lines // max(rows, 1)
    return torch.from_numpy(
        np.stack([flat.numpy() - lines * columns, lines - planes * rows, planes], axis=1) + low
    )


def _index_gradients(image: Pyramid, level: Level, indices: Tensor) -> Tensor:
    """Central differences of shade along the three index axes, (n, 3)."""
    slices, rows, columns = level.grid.shape
    flat = indices[:, 0] + columns * (indices[:, 1] + rows * indices[:, 2])
    slopes = []
    for index, count, stride in zip(
        indices.T, (columns, rows, slices), (1, columns, columns * rows), strict=True
    ):
        # At the border the slope is 0: a one-sided difference shares its noise with the voxel itself,
        # which would pass for a pull.
        step = ((index > 0) & (index < count - 1)) * stride
        ahead, behind = (image.shades(level.voxels.take(flat + offset)) for offset in (step, -step))
        slopes.append((ahead - behind) / 2)
    return torch.stack(slopes, dim=1)
