"""One lattice of parallel rays that all the spots of a field share."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from conversion.errors import InputError
from conversion.grid import Grid, Vector, as_vector
from conversion.protons.beam import Beam
from conversion.volume import Volume

_REACH_MM = 24.0
_LONGEST_PATH_MM = 1500.0
# The least and greatest steps along the beam, and across it.
_DEPTH_STEPS_MM, _LATERAL_STEPS_MM = (0.4, 1.05), (0.7, 1.6)


@dataclass(frozen=True, eq=False)
class Rays:
    """Samples are (rays, depths). Positions count from the isocentre; `edges_mm` bound the depth steps."""

    grid: Grid
    u_mm: NDArray[np.float64]
    v_mm: NDArray[np.float64]
    edges_mm: NDArray[np.float64]

    @classmethod
    def through(cls, image: Grid, beam: Beam, isocentre_mm: Vector) -> Self:
        """Rays whose steps divide the image's voxels, so that a beam along an axis meets each exactly."""
        axes = beam.axes
        voxels_mm = 1 / abs(np.linalg.inv(image.patient_from_index[:3, :3]) @ axes).max(axis=0)
        corners_mm = (image.corners_mm - isocentre_mm) @ axes
        depth_span_mm = corners_mm[:, 0].min() - voxels_mm[0], corners_mm[:, 0].max() + voxels_mm[0]
        if (length_mm := depth_span_mm[1] - depth_span_mm[0]) > _LONGEST_PATH_MM:
            raise InputError(f"The image is {length_mm:.0f} mm deep. Crop it to {_LONGEST_PATH_MM:.0f} mm.")
        half_mm = beam.spots_mm.max() + _REACH_MM
        spans_mm = (depth_span_mm, (-half_mm, half_mm), (-half_mm, half_mm))
        limits_mm = (_DEPTH_STEPS_MM, _LATERAL_STEPS_MM, _LATERAL_STEPS_MM)
        ticks_mm = list(map(_ticks_mm, corners_mm[0], voxels_mm, spans_mm, limits_mm))
        depths_mm, v_mm, u_mm = ticks_mm
        steps_mm = as_vector([ticks[1] - ticks[0] for ticks in ticks_mm])
        origin_mm = as_vector(isocentre_mm + axes @ [ticks[0] for ticks in ticks_mm])
        grid = Grid((len(u_mm), len(v_mm), len(depths_mm)), steps_mm, origin_mm, tuple(axes.ravel().tolist()))
        return cls(grid, u_mm, v_mm, depths_mm[0] + steps_mm[0] * (np.arange(len(depths_mm) + 1) - 0.5))

    @property
    def step_mm(self) -> float:
        return self.grid.spacing_mm[0]

    def sample(self, volume: Volume, *, outside: float) -> NDArray[np.float32]:
        """Voxels count as uniform boxes, as in a Monte Carlo code: interpolation would hide range mixing."""
        return volume.resampled(self.grid, outside=outside, nearest=True).voxels.reshape(
            -1, self.grid.shape[2]
        )

    def nearest(self, spots_mm: NDArray[np.float64]) -> NDArray[np.intp]:
        """The ray nearest to each (u, v)."""
        u, v = (
            abs(spots_mm[:, [axis]] - ticks).argmin(axis=1)
            for axis, ticks in enumerate((self.u_mm, self.v_mm))
        )
        return np.asarray(u * len(self.v_mm) + v)

    def shares(
        self, spots_mm: NDArray[np.float64], sigmas_mm: NDArray[np.float64], *, among: NDArray[np.bool_]
    ) -> NDArray[np.float32]:
        """(spots, rays): how each Gaussian spot's protons divide `among` the chosen rays."""
        offsets = [
            (ticks - spots_mm[:, [axis]]) / sigmas_mm[:, None]
            for axis, ticks in enumerate((self.u_mm, self.v_mm))
        ]
        # Cutting the tails keeps slow subnormal numbers out of the products.
        across, up = ((np.exp(-(offset**2) / 2) * (abs(offset) < 4)).astype(np.float32) for offset in offsets)
        shares = (across[:, :, None] * up[:, None]).reshape(len(spots_mm), -1) * among
        return np.asarray(shares / shares.sum(axis=1, keepdims=True).clip(1e-12))


def _ticks_mm(
    centre_mm: float, voxel_mm: float, span_mm: tuple[float, float], limits_mm: tuple[float, float]
) -> NDArray[np.float64]:
    """Even positions over a span, in whole fractions or multiples of a voxel that has that centre."""
    step_mm = voxel_mm / math.ceil(voxel_mm / limits_mm[1]) * math.ceil(limits_mm[0] / voxel_mm)
    anchor_mm = centre_mm + (min(step_mm, voxel_mm) - voxel_mm) / 2
    first, last = ((end_mm - anchor_mm) / step_mm for end_mm in span_mm)
    return np.asarray(anchor_mm + step_mm * np.arange(math.floor(first), math.ceil(last) + 1))
