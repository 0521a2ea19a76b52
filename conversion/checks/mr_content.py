"""Checks that the MR shows the same tissue as the CT. All arrays lie on one grid."""

import numpy as np
from numpy.typing import NDArray

from conversion.checks.check import Check
from conversion.checks.limits import CheckLimits
from conversion.masks import opened, shrunk
from conversion.terms import GAS_BELOW_HU, SOLID_ABOVE_HU
from conversion.volume import Volume

_FAT_HU = (-140, -60)
_LEAN_HU = (-10, 80)
# Shares of the body's median Dixon signal.
_NO_SIGNAL, _CLEAR_SIGNAL = 0.15, 0.5
# Fat lies under the skin, between these depths.
_UNDER_SKIN_MM = (3, 9)


def check_fat_water(
    water: NDArray[np.float32],
    fat: NDArray[np.float32],
    ct: Volume,
    body: NDArray[np.bool_],
    limits: CheckLimits,
) -> Check:
    """A swap shows fat as water and lean tissue as fat, and CT tells the two apart."""
    fat_on_ct, lean_on_ct = ((ct.voxels > low) & (ct.voxels < high) for low, high in (_FAT_HU, _LEAN_HU))
    # Marrow is fatty and as dense as muscle, but has bone around it.
    lean_on_ct &= shrunk(ct.voxels < 2 * _LEAN_HU[1], 1, across_slices=True)
    swapped = body & ((fat_on_ct & (water > 2 * fat)) | (lean_on_ct & (fat > 2 * water)))
    return _swap_check(_core_ml(swapped, ct), limits)


def check_fat_water_alone(water: Volume, fat: Volume, body: NDArray[np.bool_], limits: CheckLimits) -> Check:
    """Without a CT, only a swap of the whole image shows: the body then has less fat outside than inside."""
    outer, inner = (shrunk(body, max(1, round(mm / water.grid.spacing_mm[0]))) for mm in _UNDER_SKIN_MM)
    fatty = fat.voxels > water.voxels
    shell = outer & ~inner
    swapped = shell.any() and inner.any() and fatty[shell].mean() < fatty[inner].mean()
    return _swap_check(np.count_nonzero(body) * water.grid.voxel_ml if swapped else 0, limits)


def _swap_check(swapped_ml: float, limits: CheckLimits) -> Check:
    return Check.at_most(
        "fat-water swap",
        swapped_ml,
        limits.max_fat_water_swap_ml,
        unit="ml",
        finding=f"Dixon fat and water are exchanged in {swapped_ml:.0f} ml",
        advice="Reconstruct the Dixon images again, or check their roles",
    )


def check_gas_on_dixon(
    signal: NDArray[np.float32], ct: Volume, body: NDArray[np.bool_], limits: CheckLimits
) -> Check:
    """`signal` is water plus fat. Bone and lung are as dark as gas, so only soft tissue counts against it."""
    typical = np.median(signal[body]) if body.any() else 0
    soft_on_ct = (ct.voxels > SOLID_ABOVE_HU) & (ct.voxels < _LEAN_HU[1])
    differing = ((ct.voxels < GAS_BELOW_HU) & (signal > _CLEAR_SIGNAL * typical)) | (
        soft_on_ct & (signal < _NO_SIGNAL * typical)
    )
    return _gas_check(differing & body, ct, limits)


def check_gas_on_sct(
    sct_hu: NDArray[np.float32], ct: Volume, body: NDArray[np.bool_], limits: CheckLimits
) -> Check:
    darker, brighter = np.minimum(sct_hu, ct.voxels), np.maximum(sct_hu, ct.voxels)
    return _gas_check((darker < GAS_BELOW_HU) & (brighter > SOLID_ABOVE_HU) & body, ct, limits)


def _gas_check(differing: NDArray[np.bool_], ct: Volume, limits: CheckLimits) -> Check:
    gas_ml = _core_ml(differing, ct)
    return Check.at_most(
        "gas",
        gas_ml,
        limits.max_gas_difference_ml,
        unit="ml",
        finding=f"{gas_ml:.0f} ml is gas on only one of MR and CT",
        advice="Decide which of them the treatment will meet",
    )


def _core_ml(mask: NDArray[np.bool_], ct: Volume) -> float:
    """Without the thin rims that partial volume and a small misregistration leave."""
    return int(np.count_nonzero(opened(mask, across_slices=True))) * ct.grid.voxel_ml
