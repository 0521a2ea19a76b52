"""Checks for what a CT shows that no tissue model can handle."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from conversion.calibration.spectral import SpectralMaps
from conversion.checks.check import Check
from conversion.checks.limits import CheckLimits
from conversion.dicom.stack import Stack
from conversion.grid import Grid
from conversion.masks import shrunk
from conversion.terms import SOLID_ABOVE_HU
from conversion.volume import Volume

# No tissue lies above the line from fat to cortical bone in (electron density, excess attenuation at 80 keV).
_FAT, _BONE = (0.95, -0.05), (1.78, 0.56)
# About 3 mg/ml of iodine.
_IODINE_EXCESS = 0.06
_DENSEST_ENHANCED_TISSUE = 1.2


def check_metal(metal_ml: float, limits: CheckLimits) -> Check:
    return Check.at_most(
        "metal",
        metal_ml,
        limits.max_metal_ml,
        unit="ml",
        finding=f"The CT shows {metal_ml:.1f} ml of metal",
        advice="Override it and its streaks in the planning system",
    )


def check_contrast_header(stacks: Iterable[Stack]) -> Check:
    agents = sorted({stack.info.contrast_agent for stack in stacks} - {""})
    if agents:
        reason = f"The header names a contrast agent: {', '.join(agents)}. Send the scan without it."
    else:
        reason = "No header names a contrast agent."
    return Check(name="contrast agent", passed=not agents, reason=reason)


def check_iodine(maps: SpectralMaps, body: NDArray[np.bool_], grid: Grid, limits: CheckLimits) -> Check:
    """Iodine attenuates like bone without being as dense."""
    electron_density, monoenergetic = (ndimage.uniform_filter(values, 3) for values in maps)
    slope = (_BONE[1] - _FAT[1]) / (_BONE[0] - _FAT[0])
    surplus = monoenergetic - electron_density - _FAT[1] - slope * (electron_density - _FAT[0])
    # Bone mixed with air looks the same, and so do the streaks beside metal.
    clean = (maps.monoenergetic > 1 + SOLID_ABOVE_HU / 1000) & body
    soft = shrunk(clean, 1, across_slices=True) & (electron_density < _DENSEST_ENHANCED_TISSUE)
    iodine_ml = np.count_nonzero(soft & (surplus > _IODINE_EXCESS)) * grid.voxel_ml
    return Check.at_most(
        "iodine",
        iodine_ml,
        limits.max_iodine_ml,
        unit="ml",
        finding=f"{iodine_ml:.0f} ml of tissue attenuates like iodine",
        advice="It will not be there at treatment: send a scan without contrast",
    )


def check_energy_order(low: Volume, high: Volume, body: NDArray[np.bool_], limits: CheckLimits) -> Check:
    """At the lower energy, bone is brighter and fat is darker."""
    mean_hu = (low.voxels + high.voxels) / 2
    tissue = shrunk(body & (mean_hu > SOLID_ABOVE_HU), 1)
    contrast_hu = 0.0
    if np.count_nonzero(tissue) > 1:
        covariance = np.cov(mean_hu[tissue], (low.voxels - high.voxels)[tissue])
        contrast_hu = float(1000 * covariance[0, 1] / max(covariance[0, 0], 1))
    return Check.at_least(
        "low and high",
        contrast_hu,
        limits.min_energy_contrast_hu,
        unit="HU",
        finding=f"Per 1000 HU of tissue, the low image rises {contrast_hu:.0f} HU more than the high one",
        advice="The two may be swapped: see `rhonode series set-role`",
    )
