"""The scanner's own electron density and 80 keV series, which may stand in for the derived maps."""

import re
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from conversion.calibration.spectral import MONOENERGETIC_KEV
from conversion.dicom.stack import Stack
from conversion.errors import InputError
from conversion.terms import Role
from conversion.volume import Volume

_SOFT_TISSUE_HU = 150
_BONE_HU = 400
_FEWEST_VOXELS = 500
_TOLERANCE = 0.05
_KEV = re.compile(r"(\d+(?:\.\d+)?)[ _]?kev", re.IGNORECASE)


def require_80_kev(stacks: Mapping[Role, Stack]) -> None:
    """An image 5 keV off is within the tolerance on its values, yet several percent wrong in bone."""
    if (stack := stacks.get(Role.CT_MONOENERGETIC)) is None:
        return
    info = stack.info
    named = _KEV.search(" ".join((*info.image_type, info.description)))
    energy_kev = info.energy_kev or (float(named[1]) if named else None)
    if energy_kev != MONOENERGETIC_KEV:
        found = "does not state its energy" if energy_kev is None else f"is at {energy_kev:g} keV"
        raise InputError(f"{stack.label} {found}. Send one at 80 keV, with that in its description.")


def scanner_map(role: Role, given: Volume, derived: NDArray[np.float32], high: Volume) -> NDArray[np.float32]:
    """syngo.via stores both maps as 1000 x (value - 1). Another scale is refused."""
    relative = np.asarray(1 + given.voxels / np.float32(1000), dtype=np.float32)
    tissues = {"soft tissue": abs(high.voxels) < _SOFT_TISSUE_HU, "bone": high.voxels > _BONE_HU}
    for name, where in tissues.items():
        if where.sum() < _FEWEST_VOXELS:
            continue
        theirs, ours = relative[where].mean(), derived[where].mean()
        if abs(theirs / ours - 1) > _TOLERANCE:
            raise InputError(
                f"The {role} series gives {theirs:.3f} of water in {name}, where the low and high images "
                f"give {ours:.3f}. It must hold 1000 x (electron density - 1), or HU at 80 keV: "
                "check its export."
            )
    return relative
