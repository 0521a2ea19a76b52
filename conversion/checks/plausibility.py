"""Checks of a network's answer against simpler answers to the same question."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from conversion.checks.check import Check
from conversion.checks.limits import CheckLimits
from conversion.masks import shrunk
from conversion.physics.empirical import LEAST_ELECTRON_DENSITY, empirical_density
from conversion.terms import AIR_HU
from conversion.volume import Volume

_SLAB_MM = 30
_SMALLEST_SLAB_SHARE = 0.2


def check_against_empirical(
    density_g_cm3: NDArray[np.float32],
    electron_density: NDArray[np.float32],
    body: NDArray[np.bool_],
    limits: CheckLimits,
) -> Check:
    """Both are smoothed first, so that the empirical model's noise is not taken for a difference."""
    valid = shrunk(body & (electron_density >= LEAST_ELECTRON_DENSITY), 1)
    ours, theirs = (
        ndimage.uniform_filter(values, (1, 3, 3))[valid]
        for values in (density_g_cm3, empirical_density(electron_density))
    )
    percent = float(100 * np.mean(abs(ours / theirs - 1))) if valid.any() else 100.0
    return Check.at_most(
        "empirical model",
        percent,
        limits.max_empirical_difference_percent,
        unit="%",
        finding=f"Density differs from the empirical model by {percent:.2f}% on average",
        advice="Check the calibration and the MR",
    )


def check_against_bulk(sct: Volume, body: NDArray[np.bool_], limits: CheckLimits) -> Check:
    """Fat, muscle and bone together come close to water in any section of a limb, trunk or head."""
    thickness = max(1, round(_SLAB_MM / sct.grid.spacing_mm[2]))
    slabs = [sct.voxels[slab][body[slab]] for slab in sct.grid.slabs(thickness)]
    largest = max(values.size for values in slabs)
    means = [values.mean() for values in slabs if values.size > _SMALLEST_SLAB_SHARE * largest]
    worst_hu = float(max(means, key=abs, default=AIR_HU))
    return Check.at_most(
        "bulk density",
        abs(worst_hu),
        limits.max_bulk_difference_hu,
        unit="HU",
        finding=f"The body's mean is up to {worst_hu:+.0f} HU from a bulk density of water",
        advice="Look for false bone or gas",
    )


def check_range(differences_mm: NDArray[np.float64], reference: str, limits: CheckLimits) -> Check:
    """A spot that misses either body is NaN."""
    if np.isnan(differences_mm).all():
        return Check(name="range", passed=False, reason=f"No beam crosses both the sCT and the {reference}.")
    difference_mm, worst_mm = np.nanpercentile(abs(differences_mm), (95, 100)).tolist()
    return Check.at_most(
        "range",
        difference_mm,
        limits.max_range_difference_mm,
        unit="mm",
        finding=f"Range is within {difference_mm:.1f} mm of the {reference}'s for 95% of spots, "
        f"and {worst_mm:.1f} mm off at worst",
        advice="Look at the range map",
    )
