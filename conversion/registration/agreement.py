"""How well two aligned images agree, by measures that the optimiser does not use."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from conversion.registration.probes import SKIN_ZONES, Probes
from conversion.registration.pyramid import Pyramid, moved

Partners = Callable[[Tensor], Tensor]
"""Takes (n, 3) fixed points to moving points."""

_FAINT_EDGE_PER_MM = 0.012
# Any two limbs can be made to share an outline, so the skin decides only where there is nothing else.
_SKIN_WEIGHT = 0.3
_MOST_BODY_POINTS = 50_000
_SHIFTS_MM = 6.0 * torch.tensor([[0.0, 0, 0], [1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
_STENCIL = torch.stack([torch.eye(3), -torch.eye(3)])


def edge_normals(gradients: Tensor) -> Tensor:
    """(xyz, ...) gradients of shade as normals: of unit length on a clear edge, and short in noise."""
    return gradients / (gradients.square().sum(dim=0) + _FAINT_EDGE_PER_MM**2).sqrt()


def edge_agreement(probes: Probes, moving: Sequence[Pyramid], partners: Partners, spacing_mm: float) -> float:
    """The correlation of edge directions, less its value a centimetre away, for the best volume."""
    stencil_mm = probes.points_mm + (spacing_mm * _STENCIL[:, :, None] + _SHIFTS_MM)[..., None, :]
    partners_mm = partners(stencil_mm.view(-1, 3))
    fixed = edge_normals(probes.gradients.T)[:, None]
    fixed_size = fixed.square().sum(dim=0)
    best = 0.0
    for image in moving:
        values, inside = (
            part.view(stencil_mm.shape[:-1]) for part in image.levels[spacing_mm].sample(partners_mm)
        )
        ahead, behind = image.shades(values)
        normals = edge_normals((ahead - behind) / (2 * spacing_mm))
        size = normals.square().sum(dim=0)
        # Products of the traceless tensors n n' - |n|^2 / 3, which average 0 over random directions.
        match = 1.5 * (fixed * normals).sum(dim=0).square() - 0.5 * fixed_size * size
        weights = inside.flatten(0, 1).all(dim=0) * torch.where(probes.zones < SKIN_ZONES, _SKIN_WEIGHT, 1.0)
        sums = torch.stack([(term * weights).sum(dim=1) for term in (match, fixed_size**2, size**2)])
        best = max(best, _correlation(sums[:, 0]) - _correlation(sums[:, 1:].sum(dim=1)))
    return best


def _correlation(sums: Tensor) -> float:
    match, fixed, moving = sums.tolist()
    return float(match / (math.sqrt(fixed * moving) + 1))


@dataclass(frozen=True)
class BodyOverlap:
    """`share` is `shared_ml` over the smaller body, and `outline` over the larger where both were scanned."""

    shared_ml: float
    share: float
    outline: float


def body_overlap(fixed: Pyramid, moving: Sequence[Pyramid], partners: Partners) -> BodyOverlap:
    grid = fixed.body.grid
    # Every voxel of a small image, and fewer of a large one.
    stride = math.ceil((math.prod(grid.shape) / _MOST_BODY_POINTS) ** (1 / 3))
    in_fixed = fixed.body.voxels[::stride, ::stride, ::stride]
    indices = stride * torch.nonzero(torch.ones_like(in_fixed)).flip(1)
    partners_mm = partners(moved(grid.patient_from_index, indices.float()))
    bodies, scanned = zip(*(image.body.sample(partners_mm) for image in moving), strict=True)
    in_moving = (torch.stack(bodies) * torch.stack(scanned)).amax(dim=0)
    in_fixed = in_fixed.flatten() * torch.stack(scanned).any(dim=0)
    shared = float((in_fixed * in_moving).sum())
    shared_ml = shared * stride**3 * grid.voxel_ml
    smaller_ml = min(_body_ml(fixed), max(map(_body_ml, moving)))
    outline = shared / max(float(in_fixed.sum()), float(in_moving.sum()), 1)
    return BodyOverlap(shared_ml, min(shared_ml / max(smaller_ml, 1), 1), outline)


def _body_ml(image: Pyramid) -> float:
    return float(image.body.voxels.sum()) * image.body.grid.voxel_ml
