"""The range of each spot: R80 of a sum of Bragg curves over many straight rays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conversion.errors import InputError
from conversion.grid import Vector
from conversion.protons.beam import SPOT_SIGMA_MM, Beam
from conversion.protons.bragg import BraggCurve, bragg_curve
from conversion.protons.fall_off import fall_off
from conversion.protons.medium import Medium
from conversion.protons.rays import Rays
from conversion.terms import AIR_HU

# Lung lies above this ratio, and a couch's foam below.
_LEAST_TISSUE_SPR = 0.15
_SKIN_MM = 4.0


@dataclass(frozen=True, eq=False)
class SpotRanges:
    """Arrays hold one row a spot. `r80_mm` is NaN for a spot that leaves the body or misses it.

    `wet_mm` is the water-equivalent thickness of the whole body, averaged over the spot's protons.
    `entrance_mm` and `exit_mm` count along the beam from the isocentre, and are NaN for a miss. `dose` is
    laterally integrated, in MeV per millimetre of water and proton, at `rays.edges_mm`. `spr` is the
    profile of stopping-power ratio.
    """

    beam: Beam
    isocentre_mm: Vector
    r80_mm: NDArray[np.float64]
    wet_mm: NDArray[np.float64]
    two_peaked: NDArray[np.bool_]
    entrance_mm: NDArray[np.float64]
    exit_mm: NDArray[np.float64]
    dose: NDArray[np.float32]
    spr: NDArray[np.float32]
    rays: Rays
    shares: NDArray[np.float32]
    in_body: NDArray[np.bool_]

    @property
    def stops(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.r80_mm)

    @property
    def hits(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.entrance_mm)

    @property
    def travelled(self) -> NDArray[np.bool_]:
        """(spots, depths): the steps before each spot stops."""
        return ~(self.rays.edges_mm[:-1] > (self.entrance_mm + self.r80_mm)[:, None])

    def profiles(self, samples: NDArray[np.float32]) -> NDArray[np.float32]:
        """(spots, depths) means of (rays, depths) samples over each spot's protons; 0 outside the body."""
        return np.asarray(self.shares @ np.where(self.in_body, samples, 0))


def spot_ranges(medium: Medium, beam: Beam) -> SpotRanges:
    isocentre_mm = beam.isocentre_mm or medium.centre_mm
    spots_mm = beam.spots_mm
    rays = Rays.through(medium.volume.grid, beam, isocentre_mm)
    numbers = rays.sample(medium.volume, outside=AIR_HU)
    if not np.isfinite(numbers).all():
        raise InputError("The beam crosses NaN or infinite values. Replace them in the image.")
    # A curve looks whole numbers up several times as fast.
    spr = medium.spr(numbers.astype(np.int16) if medium.volume.voxels.dtype == np.int16 else numbers)
    body = rays.sample(medium.body, outside=-1)
    in_body = _between_skins(spr, body > 0)
    spr *= in_body
    wet_mm = np.zeros((len(spr), len(rays.edges_mm)), np.float32)
    np.cumsum(spr * rays.step_mm, axis=1, out=wet_mm[:, 1:])

    # Beside the image nothing is known, so a spot at its edge is judged by the protons that cross it.
    imaged = body.max(axis=1) >= 0
    curve = bragg_curve(beam.energy_mev)
    shares = rays.shares(spots_mm, np.full(len(spots_mm), SPOT_SIGMA_MM), among=imaged)
    sigmas_mm = _sigmas_at_edges_mm(shares, spr[:, ::2].copy(), 2 * rays.step_mm, curve)
    shares = rays.shares(spots_mm, sigmas_mm, among=imaged)
    dose = shares @ curve.dose(wet_mm)

    entrance_mm, exit_mm = np.array([_skin_mm(spr[ray], rays) for ray in rays.nearest(spots_mm)]).T
    fall_mm, two_peaked = map(np.array, zip(*(fall_off(row, rays.edges_mm) for row in dose), strict=True))
    stops = (fall_mm <= exit_mm) & (shares @ (wet_mm[:, -1] >= curve.range_mm) > 0.5)
    return SpotRanges(
        beam=beam,
        isocentre_mm=isocentre_mm,
        r80_mm=np.where(stops, fall_mm - entrance_mm, np.nan),
        wet_mm=np.where(np.isnan(entrance_mm), 0, shares @ wet_mm[:, -1]).astype(float),
        two_peaked=two_peaked & stops,
        entrance_mm=entrance_mm,
        exit_mm=exit_mm,
        dose=dose,
        spr=shares @ spr,
        rays=rays,
        shares=shares,
        in_body=in_body,
    )


def _between_skins(spr: NDArray[np.float32], body: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Each ray from where it first meets the body to where it last does, with the skin's blurred margin."""
    steps = np.arange(spr.shape[1], dtype=np.int16)
    gaps = spr < _LEAST_TISSUE_SPR

    def reached(order: slice) -> NDArray[np.bool_]:
        first = body[:, order].argmax(axis=1).astype(np.int16)[:, None]
        start = ((gaps[:, order] & (steps < first)) * (steps + 1)).max(axis=1, keepdims=True)
        return np.asarray((steps >= start)[:, order])

    return np.asarray(reached(slice(None)) & reached(slice(None, None, -1)) & body.any(axis=1, keepdims=True))


def _sigmas_at_edges_mm(
    shares: NDArray[np.float32], spr: NDArray[np.float32], step_mm: float, curve: BraggCurve
) -> NDArray[np.float64]:
    """Each spot's width, grown by scattering, at the depths where it straddles different tissues."""
    mean = shares @ spr
    depth_mm = mean.cumsum(axis=1) * step_mm
    contrast = (shares @ spr**2 - mean**2).clip(0) * (depth_mm < curve.range_mm)
    scatter_mm2 = (contrast * curve.scatter(depth_mm)).sum(axis=1) / (contrast.sum(axis=1) + 1e-3)
    return np.asarray(np.sqrt(SPOT_SIGMA_MM**2 + scatter_mm2), dtype=float)


def _skin_mm(spr: NDArray[np.float32], rays: Rays) -> tuple[float, float]:
    """Where a ray enters the body, at half the ratio just under the skin, and where it leaves."""
    inside = np.flatnonzero(spr >= _LEAST_TISSUE_SPR)
    if not inside.size:
        return np.nan, np.nan
    skin = spr[inside[0] :][: round(_SKIN_MM / rays.step_mm)]
    first = inside[0] + np.argmax(skin >= min(skin.max(), 1) / 2)
    return rays.edges_mm[first], rays.edges_mm[inside[-1] + 1]
