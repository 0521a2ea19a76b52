"""A few slices of a case, cropped to what is not air, as every density model takes and returns them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from conversion.calibration.documents import DualEnergyCalibration
from conversion.calibration.spectral import SpectralMaps
from conversion.grid import Box, Grid
from conversion.terms import Role
from conversion.volume import Volume
from models.density.scanner_maps import scanner_map

# Relative to water. The lightest foams are about 0.03.
AIR_BELOW = 0.02
_BLOCK = 8


@dataclass(frozen=True, eq=False)
class Slab:
    """The images reach one slice beyond `grid` at each end where they can: `own` picks those of `grid`."""

    grid: Grid
    own: slice
    low: Volume
    high: Volume
    electron_density: Tensor
    monoenergetic: Tensor


class Estimate(NamedTuple):
    """`maps` are density, SPR and the density's error. `mr_used` is None if no voxel drew on MR."""

    maps: Tensor
    mr_used: Tensor | None


def occupied_box(high: Volume, slices: slice) -> Box | None:
    """The part of these slices that holds anything but air, with a margin."""
    sample = torch.from_numpy(high.voxels[slices, ::2, ::2].astype(np.float32))
    occupied = (F.avg_pool2d(sample, _BLOCK // 2, ceil_mode=True) > 1000 * (AIR_BELOW - 1)).any(dim=0)
    if not occupied.any():
        return None
    rows, columns = (occupied.any(dim=axis).nonzero().flatten().tolist() for axis in (1, 0))
    spans = (
        slice(max(blocks[0] - 1, 0) * _BLOCK, min((blocks[-1] + 2) * _BLOCK, count))
        for blocks, count in zip((rows, columns), high.grid.shape[1:], strict=True)
    )
    return slices, next(spans), next(spans)


def read_slab(volumes: Mapping[Role, Volume], calibration: DualEnergyCalibration, box: Box) -> Slab:
    """The scanner's own electron density and 80 keV maps stand in for the derived ones if they are given."""
    slices, grid = box[0], volumes[Role.CT_HIGH].grid
    wider = (slice(max(slices.start - 1, 0), slices.stop + 1), *box[1:])
    low, high = (volumes[role].cut(wider) for role in (Role.CT_LOW, Role.CT_HIGH))
    derived = calibration.spectral.maps(low, high)
    maps = SpectralMaps(
        *(
            scanner_map(role, volumes[role].cut(wider), ours, high) if role in volumes else ours
            for role, ours in zip((Role.CT_ELECTRON_DENSITY, Role.CT_MONOENERGETIC), derived, strict=True)
        )
    )
    first = slices.start - wider[0].start
    own = slice(first, first + slices.stop - slices.start)
    return Slab(grid.cut(box), own, low, high, *map(torch.from_numpy, maps))
