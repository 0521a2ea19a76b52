"""Brings moving volumes onto the fixed grid, a slab at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from conversion.grid import Grid, as_vector
from conversion.registration.transform import Registration
from conversion.volume import Volume

_SLAB_SLICES = 16


@dataclass(frozen=True, eq=False)
class Warped:
    """`voxels` is (volumes, slices, rows, columns). `covered` is True where every volume has data."""

    voxels: NDArray[np.float32]
    covered: NDArray[np.bool_]


def warp(moving: Sequence[Volume], registration: Registration, grid: Grid, *, outside: float = 0.0) -> Warped:
    """Linear samples of the moving volumes on `grid`: the fixed grid, or a slab or box of it.

    Time follows the size of `grid`, and not that of the moving volumes. Only a slab of them is copied.
    """
    voxels = torch.full((len(moving), *grid.shape), outside, dtype=torch.float32)
    covered = torch.ones(grid.shape, dtype=torch.bool)
    for slices in grid.slabs(_SLAB_SLICES):
        _fill(voxels[:, slices], covered[slices], moving, *_lattice(registration, grid.slab(slices)))
    return Warped(voxels.numpy(), covered.numpy())


def _fill(
    voxels: Tensor,
    covered: Tensor,
    moving: Sequence[Volume],
    nodes_mm: NDArray[np.float64],
    weights: list[Tensor],
) -> None:
    for source in dict.fromkeys(volume.grid for volume in moving):
        members = [number for number, volume in enumerate(moving) if volume.grid == source]
        # Interpolated positions stay within those of the nodes, so this box holds all that is needed.
        box = source.box_around(nodes_mm)
        block = torch.from_numpy(
            np.stack([moving[number].voxels[box] for number in members], dtype=np.float32)
        )
        nodes = torch.from_numpy(source.cut(box).indices(nodes_mm)).float()
        for index, plane in enumerate(torch.einsum("sk,kjia->saji", weights[2], nodes)):
            values, inside = _sample_plane(block, weights[1] @ plane @ weights[0].T)
            for number, value in zip(members, values, strict=True):
                torch.where(inside, value, voxels[number, index], out=voxels[number, index])
            covered[index] &= inside


def _lattice(registration: Registration, grid: Grid) -> tuple[NDArray[np.float64], list[Tensor]]:
    """Moving positions of the nodes between which the transform is linear, and each axis's weights."""
    counts = np.array(grid.shape[::-1])
    if registration.displacement is None:
        lattice = Grid((2, 2, 2), as_vector(counts * grid.spacing_mm), grid.origin_mm, grid.direction)
    else:
        lattice = registration.displacement.grid
        if not np.allclose(lattice.direction, grid.direction, atol=1e-4):
            raise ValueError(f"a grid of direction {grid.direction} is not parallel to the fixed image")
    first, last = lattice.indices(grid.points_mm([(0, 0, 0), counts - 1]))
    ticks = [np.arange(np.floor(start), np.ceil(stop) + 1) for start, stop in zip(first, last, strict=True)]
    weights = [
        torch.from_numpy(1 - abs(np.linspace(start, stop, count)[:, None] - tick)).clamp(min=0).float()
        for start, stop, count, tick in zip(first, last, counts, ticks, strict=True)
    ]
    indices = np.stack(np.meshgrid(*ticks[::-1], indexing="ij")[::-1], axis=-1)
    return registration.moving_points_mm(lattice.points_mm(indices)), weights


def _sample_plane(block: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
    """Trilinear samples of (volumes, slices, rows, columns) at (xyz, height, width) indices, and which exist.

    Only torch's two-dimensional sampler is vectorised. So the slices are laid end to end as one tall
    image, which is sampled twice.
    """
    count, slices, rows, columns = block.shape
    last = torch.tensor([columns - 1.0, rows - 1.0, slices - 1.0])[:, None, None]
    held = indices.clamp(torch.zeros_like(last), last)
    inside = (indices - held).abs_().amax(dim=0) <= 0.5
    x, y, z = held
    below = z.floor()
    x = x * (2 / max(columns - 1, 1)) - 1
    row_step = 2 / max(slices * rows - 1, 1)
    y = torch.add(y, below, alpha=rows).mul_(row_step).sub_(1)
    tall = block.view(1, count, slices * rows, columns).expand(2, -1, -1, -1)
    places = torch.view_as_real(torch.complex(x, torch.stack([y, y + rows * row_step])))
    near, far = F.grid_sample(tall, places, padding_mode="border", align_corners=True)
    return near.lerp_(far, z - below), inside
