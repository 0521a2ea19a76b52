"""Proton range on an sCT against the aligned real CT, and how well its uncertainty foretold the error."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from conversion.calibration.documents import HuCurve
from conversion.protons.beam import Beam
from conversion.protons.comparison import RangeComparison, Spots, compare_ranges
from conversion.protons.medium import Medium
from conversion.protons.summary import rank_correlation
from conversion.protons.uncertainty import spot_sigmas
from conversion.terms import AIR_HU, Quantity
from conversion.volume import Volume
from models.interval import COVERAGE_SIGMAS
from models.sct.evaluation.metrics import Figures
from models.sct.inference import SctPrediction
from models.sct.pairs import Pair
from models.sct.settings import RangeCalibration


@dataclass(frozen=True)
class Field:
    """One field of spots through one patient."""

    comparison: RangeComparison
    sct: Medium
    sigma_hu: Volume

    @classmethod
    def shot(
        cls,
        pair: Pair,
        prediction: SctPrediction,
        curve: HuCurve,
        beam: Beam,
        samples: Iterable[NDArray[np.int16]] = (),
    ) -> Self:
        """What the CT does not cover is air in every image."""

        def medium(hu: NDArray[np.int16]) -> Medium:
            return Medium.from_hu(Volume(np.where(pair.covered, hu, AIR_HU), pair.mr.grid), curve)

        sct = medium(prediction.maps[Quantity.SCT].voxels)
        comparison = compare_ranges(sct, medium(pair.ct_hu), beam, samples=map(medium, samples))
        return cls(comparison, sct, prediction.maps[Quantity.SCT_UNCERTAINTY])

    def sigma_mm(self, calibration: RangeCalibration) -> Spots:
        """Of the measure by which each spot is compared."""
        sigmas = spot_sigmas(self.comparison.image, self.sct, self.sigma_hu, **calibration.model_dump())
        return np.where(self.comparison.by_range, sigmas.r80_mm, sigmas.wet_mm)


def interval_figures(comparisons: Sequence[RangeComparison], sigmas_mm: Sequence[Spots]) -> Figures:
    """Over the spots of all patients. The correlation is Spearman's, of the sigma with the error's size."""
    error_mm = abs(np.concatenate([comparison.error_mm for comparison in comparisons]))
    sigma_mm = np.concatenate(sigmas_mm)
    known = ~np.isnan(error_mm + sigma_mm)
    if not known.any():
        return {}
    error_mm, sigma_mm = error_mm[known], sigma_mm[known]
    figures = {
        "spots within 95% interval (%)": 100 * np.mean(error_mm <= COVERAGE_SIGMAS * sigma_mm),
        "median half-width (mm)": COVERAGE_SIGMAS * np.median(sigma_mm),
        "correlation with the error": rank_correlation(sigma_mm, error_mm),
    }
    return {name: float(value) for name, value in figures.items() if value is not None}
