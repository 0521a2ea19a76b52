"""An image at the few resolutions that registration works on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from conversion.grid import Grid, as_vector
from conversion.volume import Volume

FINE_MM, MIDDLE_MM, COARSE_MM = 2.0, 4.0, 8.0

# Fat and muscle differ by little in HU, yet theirs are most of the edges that MR shows.
_CT_KNOTS_HU = (-1000.0, -170.0, 130.0, 1300.0)
_CT_SHADES = (0.0, 0.25, 0.7, 1.0)
_FAT_HU = -50.0


@dataclass(frozen=True, eq=False)
class Level:
    """`voxels` is float32, (slices, rows, columns)."""

    voxels: Tensor
    grid: Grid

    def sample(self, points_mm: Tensor) -> tuple[Tensor, Tensor]:
        """Linear samples at (n, 3) points, and which of them lie within the image."""
        places = torch.addmm(self._unit_from_patient[:3, 3], points_mm, self._unit_from_patient[:3, :3].T)
        values = F.grid_sample(
            self.voxels[None, None], places[None, None, None], padding_mode="border", align_corners=False
        )
        return values.view(-1), places.abs().amax(dim=1) < 1

    @cached_property
    def _unit_from_patient(self) -> Tensor:
        """To torch's coordinates, in which the image spans -1 to 1."""
        counts = np.array(self.grid.shape[::-1])
        unit_from_index = np.diag([*(2 / counts), 1])
        unit_from_index[:3, 3] = 1 / counts - 1
        return torch.from_numpy(unit_from_index @ np.linalg.inv(self.grid.patient_from_index)).float()

    def smoothed(self, spacing_mm: float) -> "Level":
        """Blurred by a (1, 2, 1) kernel along each axis whose voxels are not much longer than that."""
        voxels = self.voxels
        for axis, voxel_mm in enumerate(self.grid.spacing_mm[::-1]):
            count = voxels.shape[axis]
            if voxel_mm < 1.4 * spacing_mm and count > 2:
                pairs = voxels.narrow(axis, 0, count - 1) + voxels.narrow(axis, 1, count - 1)
                voxels = voxels.clone()
                inner = voxels.narrow(axis, 1, count - 2)
                torch.add(pairs.narrow(axis, 0, count - 2), pairs.narrow(axis, 1, count - 2), out=inner).mul_(
                    0.25
                )
        return Level(voxels, self.grid)


class Pyramid:
    """`levels` holds the image by voxel size, in its own units."""

    def __init__(self, volume: Volume) -> None:
        self.grid = volume.grid
        self.levels: dict[float, Level] = {}
        for spacing_mm in (FINE_MM, MIDDLE_MM, COARSE_MM):
            volume = _pooled(volume, spacing_mm)
            self.levels[spacing_mm] = Level(torch.from_numpy(volume.voxels), volume.grid)
        self.levels[MIDDLE_MM] = self.levels[MIDDLE_MM].smoothed(MIDDLE_MM)
        self.coarse = volume
        lowest, highest = volume.voxels.min(), volume.voxels.max()
        # An MR magnitude is never far below zero, whereas fat and air are in HU.
        self.is_ct = bool(lowest < min(_FAT_HU, -0.05 * highest))
        bright = volume.voxels[volume.voxels >= volume.voxels.mean(dtype=float).astype(np.float32)]
        self._brightest = max(1.2 * float(np.percentile(bright, 99)), 1e-12)

    def shades(self, values: Tensor) -> Tensor:
        """Voxel values on a scale from 0 to 1 that spreads the tissues evenly."""
        if not self.is_ct:
            return (values / self._brightest).clamp_(0, 1)
        shades = torch.zeros_like(values)
        for low, high, rise in zip(_CT_KNOTS_HU, _CT_KNOTS_HU[1:], np.diff(_CT_SHADES), strict=False):
            shades.add_(values.clamp(low, high).sub_(low), alpha=rise / (high - low))
        return shades


def _pooled(volume: Volume, spacing_mm: float) -> Volume:
    """Float32 means over blocks of about that size. A thin volume keeps at least four voxels a side."""
    grid = volume.grid
    counts = np.array(grid.shape[::-1])
    factors = (
        np.minimum(np.floor(spacing_mm / np.array(grid.spacing_mm) + 0.4), counts // 4).clip(1).astype(int)
    )
    across, down, deep = factors.tolist()
    columns, rows, slices = (counts // factors).tolist()
    means = np.empty((slices, rows, columns), np.float32)
    for index, plane in enumerate(means):
        block = volume.voxels[index * deep : (index + 1) * deep, : rows * down, : columns * across]
        lines = block.reshape(deep, rows, down, -1).sum(axis=(0, 2), dtype=np.float32)
        np.multiply(
            sum(lines[:, offset::across] for offset in range(across)), 1 / (across * down * deep), out=plane
        )
    pooled = replace(
        grid,
        shape=(slices, rows, columns),
        spacing_mm=as_vector(factors * grid.spacing_mm),
        origin_mm=as_vector(grid.points_mm((factors - 1) / 2)),
    )
    return Volume(means, pooled)
