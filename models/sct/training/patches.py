"""Random, augmented patches of aligned pairs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from conversion.device import compute_device
from conversion.masks import grown, shrunk
from models.sct.inference import REACH_PIXELS
from models.sct.networks import with_context
from models.sct.pairs import BONE_HU, GAS_HU, Pair

_SHARE_ON_BONE = 0.4
_SHARE_BLURRED = 0.15
_LEAST_BONE_CENTRES = 200
_CENTRE_STRIDE = 5
# In natural logarithms.
_SCALE, _STRETCH, _GAIN, _GAMMA = 0.2, 0.08, 0.15, 0.1
_MOST_NOISE = 0.025


@dataclass(frozen=True)
class PatchShape:
    count: int
    pixels: int
    mr_slices: int
    ct_slices: int


@dataclass(frozen=True)
class Patches:
    """Each is (patches, planes, rows, columns). `weight` is 0 where the CT is no guide to the MR."""

    mr: Tensor
    ct_hu: Tensor
    weight: Tensor


def trusted_voxels(pair: Pair) -> NDArray[np.bool_]:
    """Leaves out what alignment could not mend: skin outlines that differ, and gas that has moved."""
    body, ct_hu = pair.mr.body, pair.ct_hu
    missing_in_ct = shrunk(body & pair.mr.signal, 2) & (ct_hu < GAS_HU)
    missing_in_mr = ~grown(body, 1) & (ct_hu > GAS_HU) & (ct_hu < BONE_HU)
    return pair.covered & grown(body, REACH_PIXELS) & ~grown(missing_in_ct, 1) & ~missing_in_mr


class _Source:
    def __init__(self, pair: Pair) -> None:
        trusted = trusted_voxels(pair)
        self.mr = torch.from_numpy(pair.mr.channels)
        self.ct_hu, self.trusted = torch.from_numpy(pair.ct_hu)[None], torch.from_numpy(trusted)[None]
        self.body_centres = np.flatnonzero(pair.body)[::_CENTRE_STRIDE].copy()
        self.bone_centres = np.flatnonzero(trusted & (pair.ct_hu > BONE_HU))[::_CENTRE_STRIDE].copy()


class PatchSampler:
    """Every patient is as likely as any other. The patches depend on the step alone, so a run can resume."""

    def __init__(self, pairs: Sequence[Pair], shape: PatchShape) -> None:
        self._sources = [_Source(pair) for pair in pairs]
        self._shape = shape
        self._device = compute_device()

    def draw(self, step: int) -> Patches:
        random = np.random.default_rng(step)
        planes = torch.cat([self._patch(random) for _ in range(self._shape.count)])
        ct_slices = self._shape.ct_slices
        mr, ct_hu, weight = planes.tensor_split([-2 * ct_slices, -ct_slices], dim=1)
        return Patches(self._as_scanned(mr, torch.Generator(self._device).manual_seed(step)), ct_hu, weight)

    def _patch(self, random: np.random.Generator) -> Tensor:
        """Turned, mirrored and scaled. The field of view's edge is a mirror, as it is in inference."""
        source, shape = self._sources[random.integers(len(self._sources))], self._shape
        on_bone = random.random() < _SHARE_ON_BONE and len(source.bone_centres) >= _LEAST_BONE_CENTRES
        centres = source.bone_centres if on_bone else source.body_centres
        index, row, column = np.unravel_index(centres[random.integers(len(centres))], source.mr.shape[1:])
        centre = np.array([column, row]) + random.uniform(-0.3, 0.3, 2) * shape.pixels
        angle = random.uniform(0, 2 * np.pi)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        scale = np.exp(random.uniform(-_SCALE, _SCALE) + random.uniform(-_STRETCH, _STRETCH, 2))
        mirror, upside_down = random.integers(2, size=2)
        in_pixels = np.column_stack([turn * scale * (1 - 2 * mirror, 1) * shape.pixels, 2 * centre])
        affine = in_pixels / np.array(source.mr.shape[:1:-1])[:, None] - (0, 0, 1)
        parts = (
            (source.mr, shape.mr_slices),
            (source.ct_hu, shape.ct_slices),
            (source.trusted, shape.ct_slices),
        )
        slices = torch.tensor([index])
        planes = [with_context(voxels, slices, count, reverse=bool(upside_down)) for voxels, count in parts]
        places = F.affine_grid(
            torch.from_numpy(affine)[None].float().to(self._device),
            [1, 1, shape.pixels, shape.pixels],
            align_corners=False,
        )
        stacked = torch.cat(planes, dim=1).to(self._device)
        patch = F.grid_sample(stacked, places, padding_mode="reflection", align_corners=False)
        if random.random() < _SHARE_BLURRED:
            # Thick coronal or sagittal slices blur an axial image along one direction.
            reach, mr = int(random.integers(1, 4)), patch[:, : -2 * shape.ct_slices]
            mr.copy_(F.avg_pool2d(mr, (2 * reach + 1, 1), 1, (reach, 0), count_include_pad=False))
        return patch

    def _as_scanned(self, mr: Tensor, random: torch.Generator) -> Tensor:
        """Another scanner's contrast, gain, coil shading and noise, drawn for each channel."""

        def normal(*size: int) -> Tensor:
            return torch.randn(size, generator=random, device=self._device)

        mr = mr.unflatten(1, (-1, self._shape.mr_slices))
        each = (*mr.shape[:2], 1, 1, 1)
        shading = F.interpolate(normal(*mr.shape[:2], 2, 2), mr.shape[3:], mode="bilinear")[:, :, None]
        log_signal = mr.clamp(min=1e-4).log() * (_GAMMA * normal(*each)).exp() + _GAIN * (
            normal(*each) + shading
        )
        noise = normal(*mr.shape) * _MOST_NOISE * torch.rand(each, generator=random, device=self._device)
        return (log_signal.exp() + noise).abs().flatten(1, 2)
