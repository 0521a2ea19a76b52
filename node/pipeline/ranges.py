"""The range map of a result: the default field, from the patient's right, through the middle of the body."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from conversion.grid import Vector, as_vector
from conversion.masks import bounding_box
from conversion.protons.beam import Beam
from conversion.protons.comparison import compare_ranges
from conversion.protons.medium import Medium
from conversion.protons.ranges import SpotRanges
from conversion.registration.transform import Registration
from conversion.registration.warp import warp
from conversion.volume import Volume
from node.pipeline.summary import RangeMap, SpotRange

_COMPARISON_MM = 2.0


def compare_with_reference(
    sct: Medium, reference: Medium, mr_from_ct: Registration
) -> tuple[NDArray[np.float64], Vector]:
    """The reference's range minus the sCT's for each spot, and the isocentre in the sCT's frame.

    They are compared in the reference's frame, so that a change of posture is not taken for an error.
    A spot that the MR did not scan is NaN.
    """
    theirs = reference.volume.pooled(_COMPARISON_MM)
    ours = warp([sct.volume.pooled(_COMPARISON_MM)], mr_from_ct, theirs.grid)
    # The reference fills what the MR did not scan.
    filled = np.where(ours.covered, sct.spr(ours.voxels[0]), reference.spr(theirs.voxels))
    reference = replace(reference, volume=theirs)
    shared = theirs.grid.cut(bounding_box(ours.covered & reference.body.voxels.view(bool)))
    beam = Beam(isocentre_mm=as_vector(shared.centre_mm) if all(shared.shape) else None)
    comparison = compare_ranges(Medium.from_spr(Volume(filled, theirs.grid)), reference, beam)
    ranges = comparison.reference
    covered = ranges.rays.sample(Volume(ours.covered.view(np.uint8), theirs.grid), outside=0)
    scanned = ranges.profiles(covered).max(axis=1) > 0.5
    isocentre_mm = as_vector(mr_from_ct.moving_points_mm(ranges.isocentre_mm))
    return np.where(scanned, comparison.error_mm, np.nan), isocentre_mm


def range_map(
    ranges: SpotRanges,
    *,
    sigma_mm: NDArray[np.float64] | None = None,
    difference_mm: NDArray[np.float64] | None = None,
) -> RangeMap:
    def known(values: NDArray[np.float64] | None, spot: int) -> float | None:
        return None if values is None or np.isnan(values[spot]) else round(float(values[spot]), 2)

    spots = tuple(
        SpotRange(
            u_mm=u_mm,
            v_mm=v_mm,
            r80_mm=known(ranges.r80_mm, spot),
            wet_mm=known(ranges.wet_mm, spot) or 0.0,
            two_peaked=bool(ranges.two_peaked[spot]),
            sigma_mm=known(sigma_mm, spot),
            difference_mm=known(difference_mm, spot),
        )
        for spot, (u_mm, v_mm) in enumerate(ranges.beam.spots_mm.tolist())
    )
    return RangeMap(energy_mev=ranges.beam.energy_mev, isocentre_mm=ranges.isocentre_mm, spots=spots)
