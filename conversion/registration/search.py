"""Finds where two images may overlap, by scoring every shift at once with Fourier transforms."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from scipy.fft import next_fast_len
from torch import Tensor

from conversion.grid import Grid
from conversion.registration.pyramid import COARSE_MM, MIDDLE_MM, Pyramid

_MOST_SHIFTS = 150_000
_FINEST_MM = 5.0
_LEAST_OVERLAP = 0.3
_CT_CLASSES = (0.05, 0.35, 0.58, 0.8)
_MR_CLASSES = (0.02, 0.22, 0.45, 0.75)


def likely_shifts_mm(fixed: Pyramid, moving: Pyramid, count: int) -> list[NDArray[np.float64]]:
    """The shifts from fixed to moving points at which mutual information peaks, best first."""
    extents_mm = np.array([np.ptp(image.grid.corners_mm, axis=0) for image in (fixed, moving)])
    spacing_mm = max(_FINEST_MM, float(np.prod(extents_mm.sum(axis=0)) / _MOST_SHIFTS) ** (1 / 3))
    grids = [image.grid.axial((spacing_mm,) * 3) for image in (fixed, moving)]
    size = [next_fast_len(a + b - 1, real=True) for a, b in zip(grids[0].shape, grids[1].shape, strict=True)]
    fixed_spectra = torch.fft.rfftn(_classes(fixed, grids[0]), size).conj()
    moving_spectra = torch.fft.rfftn(_classes(moving, grids[1]), size)
    joint = torch.fft.irfftn(fixed_spectra[:, None] * moving_spectra, size).clamp_(min=1e-3)
    total = joint.sum(dim=(0, 1))
    shared = _n_log_n(joint).sum(dim=(0, 1)) + _n_log_n(total)
    shared -= _n_log_n(joint.sum(dim=0)).sum(dim=0) + _n_log_n(joint.sum(dim=1)).sum(dim=0)
    # Information per voxel favours slivers that match by chance, and its total favours mere overlap.
    tissue = joint[1:, 1:].sum(dim=(0, 1))
    score = shared / total * tissue.sqrt() * (tissue > _LEAST_OVERLAP * tissue.max())
    score = score.roll([count - 1 for count in grids[0].shape], dims=(0, 1, 2))
    peaks = torch.nonzero((score == F.max_pool3d(score[None], 3, stride=1, padding=1)[0]) & (score > 0))
    best = peaks[score[tuple(peaks.T)].argsort(descending=True, stable=True)[:count]].numpy()
    steps = (best - np.array(grids[0].shape) + 1)[:, ::-1]
    return list(np.subtract(grids[1].origin_mm, grids[0].origin_mm) + steps * spacing_mm)


def _classes(image: Pyramid, grid: Grid) -> Tensor:
    """Each voxel's share in a few classes of shade, of which the first is air. All are 0 beyond the image."""
    level = image.levels[COARSE_MM if grid.spacing_mm[0] > COARSE_MM else MIDDLE_MM]
    points_mm = grid.points_mm(np.indices(grid.shape).reshape(3, -1)[::-1].T)
    values, inside = level.sample(torch.from_numpy(points_mm).float())
    centres = _CT_CLASSES if image.is_ct else _MR_CLASSES
    shades = image.shades(values).numpy()
    shares = np.stack([np.interp(shades, centres, row) for row in np.eye(len(centres))])
    return (torch.from_numpy(shares).float() * inside).view(-1, *grid.shape)


def _n_log_n(counts: Tensor) -> Tensor:
    return counts * counts.log()
