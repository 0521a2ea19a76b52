"""Finds where two images may overlap, by correlating their edges at every shift and a set of turns.

An edge is held as the tensor n n' of its normal n, which depends on neither the sign of its contrast nor
the bias field of an MR.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from scipy.fft import next_fast_len
from torch import Tensor

from conversion.grid import Grid, transformed
from conversion.registration.agreement import edge_normals
from conversion.registration.filters import blurred
from conversion.registration.pyramid import MIDDLE_MM, Pyramid
from conversion.registration.transform import Matrix, inverse
from conversion.volume import Volume

_MOST_SHIFTS = 100_000
_FINEST_MM = 6.0
# The larger image is padded by this share of the smaller, which may then stick out by as much.
_OVERHANG = 0.7
_PEAKS_PER_TURN = 3
_FIRST, _SECOND = (0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)


@dataclass(frozen=True, eq=False)
class _Edges:
    """The six components of the edge tensor in patient coordinates, (6, slices, rows, columns)."""

    tensors: Tensor
    grid: Grid

    def on(self, grid: Grid, pose: Matrix) -> Tensor:
        """The tensors and their squared size on a grid whose points `pose` takes to this image's."""
        indices = self.grid.indices(transformed(pose, grid.voxel_centres_mm))
        places = torch.from_numpy((2 * indices + 1) / self.grid.shape[::-1] - 1).float()
        sampled = F.grid_sample(self.tensors[None], places[None], align_corners=False)[0]
        basis = np.zeros((6, 3, 3))
        basis[range(6), _FIRST, _SECOND] = basis[range(6), _SECOND, _FIRST] = 1
        # Each component off the diagonal stands for two.
        turn = (pose[:3, :3].T @ basis @ pose[:3, :3])[:, _FIRST, _SECOND] * np.sqrt([1, 1, 1, 2, 2, 2])
        turned = torch.tensordot(torch.from_numpy(turn.T).float(), sampled, dims=1)
        return torch.cat([turned, turned.square().sum(dim=0, keepdim=True)])


class Search:
    """The larger image stays put, and the smaller is turned and shifted over it."""

    def __init__(self, fixed: Pyramid, moving: Pyramid) -> None:
        extents_mm = [np.ptp(image.grid.corners_mm, axis=0) for image in (fixed, moving)]
        self._moving_is_larger = bool(extents_mm[1].prod() > extents_mm[0].prod())
        large, small = (moving, fixed) if self._moving_is_larger else (fixed, moving)
        span_mm = np.maximum(*extents_mm) + _OVERHANG * np.minimum(*extents_mm)
        self._spacing_mm = max(_FINEST_MM, float(span_mm.prod() / _MOST_SHIFTS) ** (1 / 3))
        self._size = [next_fast_len(int(mm / self._spacing_mm) + 3, real=True) for mm in span_mm[::-1]]
        self._large_grid, self._small_grid = (
            image.grid.axial((self._spacing_mm,) * 3) for image in (large, small)
        )
        self._small = _edges(small, self._spacing_mm)
        self._large_spectra = torch.fft.rfftn(
            _edges(large, self._spacing_mm).on(self._large_grid, np.eye(4)), self._size
        )

    def best(self, turns: Iterable[NDArray[np.float64]], count: int) -> list[Matrix]:
        """The most likely transforms from fixed to moving points, given 3 x 3 turns to try."""
        peaks = sorted((peak for turn in turns for peak in self._peaks(turn)), key=lambda peak: -peak[0])
        poses = [pose for _, pose in peaks[:count]]
        return [inverse(pose) for pose in poses] if self._moving_is_larger else poses

    def _peaks(self, turn: NDArray[np.float64]) -> list[tuple[float, Matrix]]:
        """Scores, and transforms from the larger image's points to the smaller's."""
        pose = np.eye(4)
        pose[:3, :3] = turn
        pose[:3, 3] = self._small_grid.centre_mm - turn @ self._small_grid.centre_mm
        spectra = (
            self._large_spectra * torch.fft.rfftn(self._small.on(self._small_grid, pose), self._size).conj()
        )
        match, variance = torch.fft.irfftn(torch.stack([spectra[:6].sum(dim=0), spectra[6]]), self._size)
        # In standard deviations of a chance match. The floor keeps slivers of overlap from winning.
        score = (match / (variance.clamp(min=0) + 0.2 * variance.max() + 1e-12).sqrt()).numpy()
        size = np.array(self._size)
        centred = (np.array(self._large_grid.shape) - self._small_grid.shape) / 2
        peaks = []
        for _ in range(_PEAKS_PER_TURN):
            index = np.array(np.unravel_index(score.argmax(), score.shape))
            steps = index - size * np.rint((index - centred) / size)
            shift = np.eye(4)
            shift[:3, 3] = np.subtract(self._small_grid.origin_mm, self._large_grid.origin_mm)
            shift[:3, 3] -= steps[::-1] * self._spacing_mm
            peaks.append((float(score.max()), pose @ shift))
            score[np.ix_(*((index[:, None] + np.arange(-3, 4)) % size[:, None]))] = -np.inf
        return peaks


def _edges(image: Pyramid, spacing_mm: float) -> _Edges:
    level = image.levels[MIDDLE_MM]
    grid = level.grid
    slopes = torch.gradient(image.shades(level.voxels), spacing=grid.spacing_mm[::-1])
    axes = torch.tensor(grid.direction, dtype=torch.float32).view(3, 3)
    normals = edge_normals(torch.tensordot(axes, torch.stack(slopes[::-1]), dims=1))
    products = (Volume((normals[i] * normals[j]).numpy(), grid) for i, j in zip(_FIRST, _SECOND, strict=True))
    components = [product.pooled(spacing_mm) for product in products]
    tensors = torch.from_numpy(np.stack([component.voxels for component in components]))
    coarse = components[0].grid
    # Without their local mean, two limbs no longer match merely by running the same way.
    return _Edges(
        blurred(tensors, coarse, 0.4 * spacing_mm) - blurred(tensors, coarse, 2 * spacing_mm), coarse
    )
