"""The names that every stage shares."""

from enum import StrEnum
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

AIR_HU, DENSEST_HU = -1000, 3071
# Between these lies lung, or a voxel that is part gas.
GAS_BELOW_HU, SOLID_ABOVE_HU = -850, -200


class Role(StrEnum):
    """What an input volume shows."""

    CT = "ct"
    CT_LOW = "ct_low"
    CT_HIGH = "ct_high"
    CT_ELECTRON_DENSITY = "ct_electron_density"
    CT_EFFECTIVE_Z = "ct_effective_z"
    CT_MONOENERGETIC = "ct_monoenergetic"
    MR_DIXON_WATER = "mr_dixon_water"
    MR_DIXON_FAT = "mr_dixon_fat"
    MR_STIR = "mr_stir"
    MR_T1 = "mr_t1"
    MR_T2 = "mr_t2"

    @property
    def is_mr(self) -> bool:
        return self.startswith("mr_")


class Product(StrEnum):
    """What a rule makes."""

    DENSITY = "density"
    SCT = "sct"


class Quantity(StrEnum):
    """What an output volume holds. The value also names its output folder.

    Maps hold int16 stored values, on a scale that a planning system takes as CT numbers.
    Uncertainties are one standard deviation. `CT_ONLY` is 1 where a model that takes MR had to do without.
    """

    DENSITY = "density"
    SPR = "spr"
    DENSITY_UNCERTAINTY = "density-uncertainty"
    CT_ONLY = "ct-only"
    SCT = "sct"
    SCT_UNCERTAINTY = "sct-uncertainty"

    @property
    def slope(self) -> float:
        """The physical value is stored x slope + intercept."""
        return 1.0 if self.unit == "HU" or self is Quantity.CT_ONLY else 0.001

    @property
    def intercept(self) -> float:
        return 1.0 if self in (Quantity.DENSITY, Quantity.SPR) else 0.0

    def physical(self, stored: "NDArray[Any]") -> "NDArray[np.float32]":
        values: NDArray[np.float32] = stored.astype("float32") * self.slope + self.intercept
        return values

    @property
    def unit(self) -> str:
        if self in (Quantity.SCT, Quantity.SCT_UNCERTAINTY):
            return "HU"
        return "" if self in (Quantity.SPR, Quantity.CT_ONLY) else "g/cm3"


class ExportFormat(StrEnum):
    """How a destination wants its images."""

    CLASSIC = "classic"
    ENHANCED = "enhanced"
