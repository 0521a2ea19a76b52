"""An image as protons see it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from conversion.body import ct_body
from conversion.calibration.documents import HuCurve
from conversion.errors import InputError
from conversion.grid import Vector, as_vector
from conversion.masks import bounding_box
from conversion.terms import Quantity
from conversion.volume import Volume


@dataclass(frozen=True, eq=False)
class Medium:
    """`volume` is on the scale of CT numbers, and `spr` turns its values into stopping-power ratios."""

    volume: Volume
    spr: Callable[[NDArray[Any]], NDArray[np.float32]]

    @classmethod
    def from_hu(cls, volume: Volume, curve: HuCurve) -> Self:
        return cls(volume, curve.spr)

    @classmethod
    def from_stored_spr(cls, volume: Volume) -> Self:
        """From a map that holds (SPR - 1) x 1000."""
        return cls(volume, _ratio)

    @classmethod
    def from_spr(cls, volume: Volume) -> Self:
        """From plain ratios."""
        stored = (volume.voxels.astype(np.float32) - Quantity.SPR.intercept) / Quantity.SPR.slope
        return cls.from_stored_spr(Volume(stored, volume.grid))

    @cached_property
    def body(self) -> Volume:
        return Volume(ct_body(self.volume).view(np.uint8), self.volume.grid)

    @cached_property
    def centre_mm(self) -> Vector:
        """The middle of the box around the body."""
        box = self.volume.grid.cut(bounding_box(self.body.voxels.view(bool)))
        if not all(box.shape):
            raise InputError("The image shows no body. Check that its values are HU or SPR, as stated.")
        return as_vector(box.centre_mm)


def _ratio(stored: NDArray[Any]) -> NDArray[np.float32]:
    return Quantity.SPR.physical(stored).clip(0)
