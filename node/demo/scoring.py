"""How far the received maps lie from the simulation's truth."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from conversion.body import ct_body
from conversion.calibration.documents import REFERENCE_CURVE, shipped_curves
from conversion.protons.beam import Beam
from conversion.protons.comparison import compare_ranges
from conversion.protons.medium import Medium
from conversion.terms import Quantity
from conversion.volume import Volume
from node.demo.journey import Journey

BEAM = Beam()
# Ranges of true HU.
TISSUES = {
    "Fat": (-150, -30),
    "Soft tissue": (-30, 100),
    "Bone": (100, np.inf),
    "Whole body": (-np.inf, np.inf),
}


@dataclass(frozen=True, eq=False)
class Comparison:
    """All on one grid. `true_hu` sorts the voxels into tissues."""

    received: Volume
    truth: Volume
    true_hu: Volume
    body: NDArray[np.bool_]

    def mean_absolute_error(self, tissue: str) -> float:
        return float(np.abs(self.received.voxels - self.truth.voxels)[self._voxels_of(tissue)].mean())

    def error_percent(self, tissue: str) -> float:
        """The mean absolute error, as a share of the tissue's mean true value."""
        return (
            100 * self.mean_absolute_error(tissue) / float(self.truth.voxels[self._voxels_of(tissue)].mean())
        )

    def _voxels_of(self, tissue: str) -> NDArray[np.bool_]:
        lowest, highest = TISSUES[tissue]
        return self.body & (self.true_hu.voxels >= lowest) & (self.true_hu.voxels < highest)


def compare(journey: Journey) -> dict[Quantity, Comparison]:
    patient, received = journey.patient, journey.received
    true_sct = patient.true_sct(received[Quantity.SCT].grid)
    return {
        Quantity.DENSITY: Comparison(received[Quantity.DENSITY], patient.density, patient.hu, patient.body),
        Quantity.SPR: Comparison(received[Quantity.SPR], patient.spr, patient.hu, patient.body),
        Quantity.SCT: Comparison(received[Quantity.SCT], true_sct, true_sct, ct_body(true_sct)),
    }


def range_errors_mm(comparisons: Mapping[Quantity, Comparison]) -> dict[Quantity, float]:
    """The mean absolute error over `BEAM`'s spots. The sCT and its truth pass through the same HU curve."""
    media: dict[Quantity, Callable[[Volume], Medium]] = {
        Quantity.SPR: Medium.from_spr,
        Quantity.SCT: partial(Medium.from_hu, curve=shipped_curves()[REFERENCE_CURVE]),
    }
    errors_mm = {}
    for quantity, medium in media.items():
        ranges = compare_ranges(
            medium(comparisons[quantity].received), medium(comparisons[quantity].truth), BEAM
        )
        errors_mm[quantity] = float(np.nanmean(np.abs(ranges.error_mm)))
    return errors_mm
