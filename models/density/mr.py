"""A case's MR, brought onto its CT and freed of its arbitrary gain."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from conversion.body import ct_body
from conversion.grid import Box, Grid
from conversion.masks import shrunk
from conversion.registration.transform import Registration
from conversion.registration.warp import Warped, warp
from conversion.terms import Role
from conversion.volume import Volume
from models.density.architectures import MR_ROLES
from models.density.network import MrSignals

_SURVEY_MM = 5.0
_WATERY_HU = (-30, 120)
_FATTY_HU = (-150, -45)
_LEAST_FATTY_VOXELS = 20


@dataclass(frozen=True, eq=False)
class AlignedMr:
    """`body` and `covered` are masks of every few CT voxels: those that `survey` picks."""

    volumes: Mapping[Role, Volume]
    mr_from_ct: Mapping[Role, Registration]
    levels: Tensor
    survey: Box
    body: NDArray[np.bool_]
    covered: NDArray[np.bool_]

    @classmethod
    def of(cls, volumes: Mapping[Role, Volume], mr_from_ct: Mapping[Role, Registration]) -> Self:
        high = volumes[Role.CT_HIGH]
        columns, rows, slices = (
            slice(None, None, max(1, int(_SURVEY_MM / mm))) for mm in high.grid.spacing_mm
        )
        coarse = high.cut((slices, rows, columns))
        body = ct_body(coarse)
        warped = warp_mr(volumes, mr_from_ct, coarse.grid)
        water, fat, stir = _signals(warped)
        seen = body & warped.covered
        watery, fatty = (
            torch.from_numpy(shrunk(seen & (coarse.voxels > least) & (coarse.voxels < most), 1))
            for least, most in (_WATERY_HU, _FATTY_HU)
        )
        water_level = (water + fat)[watery].median()
        # T1 weighting brightens fat by a factor that differs between protocols.
        fat_level = fat[fatty].median() if fatty.sum() >= _LEAST_FATTY_VOXELS else water_level
        # With nothing to measure, signals keep their gain; the models then find that they contradict the CT.
        levels = torch.stack([water_level, fat_level, stir[watery].median()]).nan_to_num(1).clamp(min=1e-6)
        return cls(volumes, mr_from_ct, levels, (slices, rows, columns), body, warped.covered)

    def on(self, grid: Grid) -> tuple[MrSignals, Tensor]:
        """The signals on a part of the CT's grid, and where all three exist."""
        warped = warp_mr(self.volumes, self.mr_from_ct, grid)
        return MrSignals(*(_signals(warped) / self.levels.view(-1, 1, 1, 1))), torch.from_numpy(
            warped.covered
        )

    def share_of_body(self, surveyed: NDArray[np.bool_]) -> float:
        return float((surveyed & self.body).sum() / max(self.body.sum(), 1))


def warp_mr(volumes: Mapping[Role, Volume], mr_from_ct: Mapping[Role, Registration], grid: Grid) -> Warped:
    """Water, fat and STIR on a grid in the CT's frame. Those that share a registration take one pass."""
    images: dict[Role, NDArray[np.float32]] = {}
    covered = np.ones(grid.shape, bool)
    for registration in dict.fromkeys(mr_from_ct[role] for role in MR_ROLES):
        roles = [role for role in MR_ROLES if mr_from_ct[role] is registration]
        warped = warp([volumes[role] for role in roles], registration, grid)
        images.update(zip(roles, warped.voxels, strict=True))
        covered &= warped.covered
    return Warped(np.stack([images[role] for role in MR_ROLES]), covered)


def _signals(warped: Warped) -> Tensor:
    return torch.from_numpy(warped.voxels).nan_to_num_(0, 0, 0).clamp_(min=0)
