"""How well two aligned images agree, by measures that the optimiser does not use."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from conversion.registration.probes import SKIN_ZONES, Probes
from conversion.registration.pyramid import Pyramid, moved

Partners = Callable[[Tensor], Tensor]
"""Takes (n, 3) fixed points to moving points."""

_FAINT_EDGE_PER_MM = 0.012
# Any two limbs can be made to share an outline, so the skin decides only where there is nothing else.
_SKIN_WEIGHT = 0.1
_SHIFTS_MM = 6.0 * torch.tensor([[0.0, 0, 0], [1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
_STENCIL = torch.stack([torch.eye(3), -torch.eye(3)])


def edge_normals(gradients: Tensor) -> Tensor:
    """(xyz, ...) gradients of shade as normals: of unit length on a clear edge, and short in noise."""
    return gradients / (gradients.square().sum(dim=0) + _FAINT_EDGE_PER_MM**2).sqrt()


def edge_agreement(probes: Probes, moving: Sequence[Pyramid], partners: Partners, spacing_mm: float) -> float:
    """The correlation of edge directions, less what is left of it a centimetre away. The best volume counts."""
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


def body_ml(image: Pyramid) -> float:
    return float(image.body.voxels.sum()) * math.prod(image.body.grid.spacing_mm) / 1000


def shared_body_ml(fixed: Pyramid, moving: Pyramid, partners: Partners) -> float:
    """The volume that lies within both bodies."""
    stride = 3
    indices = stride * torch.nonzero(fixed.body.voxels[1::stride, 1::stride, 1::stride]).flip(1) + 1
    values, inside = moving.body.sample(partners(moved(fixed.body.grid.patient_from_index, indices.float())))
    return body_ml(fixed) * float((values * inside).sum()) / max(len(indices), 1)
