"""An image at the two resolutions that registration works on."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from conversion.body import ct_body, mr_body
from conversion.errors import InputError
from conversion.grid import Grid
from conversion.masks import bounding_box
from conversion.registration.filters import blurred
from conversion.volume import Volume

FINE_MM, MIDDLE_MM = 2.0, 4.0

# Fat and muscle differ by little in HU, yet theirs are most of the edges that MR shows.
_CT_KNOTS_HU = (-1000.0, -170.0, 130.0, 1300.0)
_CT_SHADES = (0.0, 0.25, 0.7, 1.0)
_FAT_HU = -50.0
_FEWEST_VOXELS = 4
# MR shades grow with the logarithm above this share of the brightest, which tames surface coils.
_MR_KNEE = 0.25


def moved(matrix: NDArray[np.float64], points: Tensor) -> Tensor:
    """(n, 3) points under a 4 x 4 matrix."""
    affine = torch.from_numpy(matrix).float()
    return (affine[:3, :3] @ points.T).add_(affine[:3, 3:]).T


@dataclass(frozen=True, eq=False)
class Level:
    """`voxels` is float32, (slices, rows, columns)."""

    voxels: Tensor
    grid: Grid

    def sample(self, points_mm: Tensor) -> tuple[Tensor, Tensor]:
        """Linear samples at (n, 3) points, and which of them lie within the image."""
        places = moved(self._unit_from_patient, points_mm)
        # Torch gives each member of a batch one thread, so the points are dealt among as many.
        threads = torch.get_num_threads()
        batch = F.pad(places.T, (0, -len(places) % threads)).T.unflatten(0, (threads, 1, 1, -1))
        images = self.voxels.expand(threads, 1, -1, -1, -1)
        values = F.grid_sample(images, batch, padding_mode="border", align_corners=False)
        x, y, z = places.abs_().T
        return values.view(-1)[: len(places)], torch.maximum(torch.maximum(x, y), z) < 1

    @cached_property
    def _unit_from_patient(self) -> NDArray[np.float64]:
        """To torch's coordinates, in which the image spans -1 to 1."""
        counts = np.array(self.grid.shape[::-1])
        unit_from_index = np.diag([*(2 / counts), 1])
        unit_from_index[:3, 3] = 1 / counts - 1
        return np.asarray(unit_from_index @ np.linalg.inv(self.grid.patient_from_index))


class Pyramid:
    """`levels` holds the image by voxel size, in its own units."""

    def __init__(self, volume: Volume) -> None:
        self.grid = volume.grid
        if min(volume.grid.shape) < _FEWEST_VOXELS:
            raise InputError(
                f"an image of {volume.grid.shape} voxels is too thin to register: "
                f"give a volume of at least {_FEWEST_VOXELS} voxels each way"
            )
        fine = volume.pooled(FINE_MM)
        if not np.isfinite(fine.voxels).all():
            raise InputError("an image holds NaN or infinite values: replace them before registering it")
        self._middle = fine.pooled(MIDDLE_MM)
        self.levels = {
            FINE_MM: Level(torch.from_numpy(fine.voxels), fine.grid),
            MIDDLE_MM: _smoothed(self._middle, 2.4),
        }
        voxels = self.levels[MIDDLE_MM].voxels.numpy()
        # An MR magnitude is never far below zero, whereas fat and air are in HU.
        self.is_ct = bool(voxels.min() < min(_FAT_HU, -0.03 * voxels.max()))
        bright = voxels[voxels >= (voxels.mean() + voxels.min()) / 2]
        self._brightest = max(1.3 * float(np.percentile(bright, 99)), 1e-12)

    @cached_property
    def body(self) -> Level:
        """1 inside the body and 0 outside."""
        mask = ct_body(self._middle) if self.is_ct else mr_body(self._middle)
        return Level(torch.from_numpy(mask).float(), self._middle.grid)

    @cached_property
    def depth(self) -> Level:
        """The blurred body: 0.5 at the skin, and 1 a centimetre under it."""
        return Level(blurred(self.body.voxels, self.body.grid, MIDDLE_MM), self.body.grid)

    @cached_property
    def body_corners_mm(self) -> NDArray[np.float64]:
        """Two opposite corners of the box around the body, with a margin."""
        ends = [(span.start - 2, span.stop + 1) for span in bounding_box(self.body.voxels.numpy() > 0)[::-1]]
        return self.body.grid.points_mm(np.transpose(ends))

    @cached_property
    def probed_levels(self) -> dict[float, Level]:
        """The levels as the fixed image. Interpolation blurs the moving one, and this blur matches it."""
        fine = self.levels[FINE_MM]
        low, high = fine.grid.indices(self.body_corners_mm).round().clip(0).astype(int)
        columns, rows, slices = map(slice, low, high + 1)
        body = Volume(fine.voxels.numpy(), fine.grid).cut((slices, rows, columns))
        return self.levels | {FINE_MM: _smoothed(body, 1.0)}

    def shades(self, values: Tensor) -> Tensor:
        """Voxel values on a scale from 0 to 1 that spreads the tissues evenly."""
        if not self.is_ct:
            relative = (values / self._brightest).clamp_(0, 1)
            return relative.div_(_MR_KNEE).add_(1).log_().div_(math.log1p(1 / _MR_KNEE))
        shades = torch.zeros_like(values)
        for low, high, rise in zip(_CT_KNOTS_HU, _CT_KNOTS_HU[1:], np.diff(_CT_SHADES), strict=False):
            shades.add_(values.clamp(low, high).sub_(low), alpha=rise / (high - low))
        return shades


def _smoothed(volume: Volume, sigma_mm: float) -> Level:
    return Level(blurred(torch.from_numpy(volume.voxels), volume.grid, sigma_mm), volume.grid)
