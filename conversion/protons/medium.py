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
    def body_box(self) -> NDArray[np.int_]:
        """The first and last (column, row, slice) of the body."""
        plan = self.body.voxels.max(axis=0)
        spans = [
            np.flatnonzero(line)
            for line in (plan.any(axis=0), plan.any(axis=1), self.body.voxels.max(axis=(1, 2)))
        ]
        if not spans[0].size:
            raise InputError("The image shows no body. Check that its values are HU or SPR, as stated.")
        return np.array([(span[0], span[-1]) for span in spans]).T

    @property
    def centre_mm(self) -> Vector:
        """The middle of the box around the body."""
        return as_vector(self.volume.grid.points_mm(self.body_box.mean(axis=0)))


def _ratio(stored: NDArray[Any]) -> NDArray[np.float32]:
    return np.asarray((stored.astype(np.float32) * Quantity.SPR.slope + Quantity.SPR.intercept).clip(0))
