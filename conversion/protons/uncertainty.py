"""Carries an image's error along the beam."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conversion.protons.medium import Medium
from conversion.protons.ranges import SpotRanges
from conversion.volume import Volume

_STOP_MM = 10.0
_LUNG_SPR = 0.25


@dataclass(frozen=True, eq=False)
class SpotSigmas:
    """One standard deviation for each spot. `r80_mm` is NaN where the range is."""

    r80_mm: NDArray[np.float64]
    wet_mm: NDArray[np.float64]

    @property
    def range_or_wet_mm(self) -> NDArray[np.float64]:
        return np.where(np.isnan(self.r80_mm), self.wet_mm, self.r80_mm)


def spot_sigmas(
    ranges: SpotRanges, medium: Medium, error: Volume, *, correlation_mm: float, scale: float = 1.0
) -> SpotSigmas:
    """The spread of the ranges found on `medium`, given a standard deviation on its grid and scale.

    Errors are taken to be the same across a spot, and to be correlated by exp(-distance / `correlation_mm`)
    along it. The result is proportional to `scale`.
    """
    rays = ranges.rays
    crossed = error.grid.box_around(rays.grid.corners_mm)
    numbers, sigma = medium.volume.voxels[crossed], error.voxels[crossed].astype(np.float32)
    spr_error = Volume(medium.spr(numbers + sigma) - medium.spr(numbers - sigma), error.grid.cut(crossed))
    step_error_mm = ranges.profiles(rays.sample(spr_error, outside=0)) * rays.step_mm / 2
    depths_mm = rays.edges_mm[:-1]
    correlation = np.exp(-abs(depths_mm[:, None] - depths_mm) / correlation_mm)

    def total_mm(errors_mm: NDArray[np.float32]) -> NDArray[np.float64]:
        return np.asarray(scale * np.sqrt((errors_mm @ correlation * errors_mm).sum(axis=1)))

    # A millimetre of water moves the range by more in light tissue, and by less in bone.
    near_stop = abs(depths_mm - (ranges.entrance_mm + ranges.r80_mm)[:, None]) < _STOP_MM / 2
    stop_spr = (ranges.spr * near_stop).sum(axis=1) / near_stop.sum(axis=1).clip(1)
    range_mm = total_mm(step_error_mm * ranges.travelled) / stop_spr.clip(_LUNG_SPR)
    return SpotSigmas(np.where(ranges.stops, range_mm, np.nan), total_mm(step_error_mm))
