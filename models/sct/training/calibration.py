"""Scales the network's error so that its interval holds on patients that it never learnt from."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from conversion.calibration.documents import HuCurve
from conversion.protons.beam import Beam
from conversion.terms import Quantity
from models.interval import COVERAGE, COVERAGE_SIGMAS
from models.sct.evaluation.metrics import regions
from models.sct.evaluation.ranges import Field
from models.sct.inference import SctPrediction
from models.sct.pairs import Pair
from models.sct.settings import ErrorCalibration, RangeCalibration

_POWERS = np.linspace(0.7, 1.5, 33)
_MOST_VOXELS_A_PATIENT = 50_000
_BEAMS = tuple(Beam(energy_mev=mev, gantry_deg=deg) for mev, deg in ((100, 0), (150, 135), (200, 270)))
_CORRELATIONS_MM = (2, 10, 50)
_LEAST_FIELD_COVERAGE = 0.9


def calibrate_error(pairs: Sequence[Pair], predictions: Sequence[SctPrediction]) -> ErrorCalibration:
    """The gain and power that cover 95% of soft tissue and, as nearly as they can, 95% of bone too.

    Bone is a few percent of the body, so one factor for all voxels would neglect it.
    """
    soft, bone = (_log_errors(pairs, predictions, region) for region in ("soft tissue", "bone"))
    candidates = []
    for power in _POWERS:
        log_gain = np.quantile(soft[0] - power * soft[1], COVERAGE)
        bone_share = np.mean(bone[0] - power * bone[1] <= log_gain) if bone.size else COVERAGE
        candidates.append((round(abs(bone_share - COVERAGE), 3), abs(power - 1), power, np.exp(log_gain)))
    *_, power, gain = min(candidates)
    return ErrorCalibration(gain=round(gain, 4), power=round(power, 3))


def calibrate_range(
    pairs: Sequence[Pair], predictions: Sequence[SctPrediction], curve: HuCurve
) -> RangeCalibration | None:
    """The narrowest interval that covers 95% of all spots and 90% of every field's. None if all spots miss.

    The spots of a field err together, so the first condition alone would promise too much.
    """
    fields = [
        field
        for pair, prediction in zip(pairs, predictions, strict=True)
        for beam in _BEAMS
        if np.isfinite((field := Field.shot(pair, prediction, curve, beam)).comparison.error_mm).any()
    ]
    if not fields:
        return None
    candidates = []
    for length_mm in _CORRELATIONS_MM:
        unscaled = RangeCalibration(correlation_mm=length_mm)
        sigmas_mm = np.array([field.sigma_mm(unscaled) for field in fields]).clip(1e-3)
        needed = np.abs([field.comparison.error_mm for field in fields]) / (COVERAGE_SIGMAS * sigmas_mm)
        scale = max(np.nanquantile(needed, COVERAGE), *np.nanquantile(needed, _LEAST_FIELD_COVERAGE, axis=1))
        candidates.append((scale * sigmas_mm[~np.isnan(needed)].mean(), length_mm, scale))
    _, length_mm, scale = min(candidates)
    return RangeCalibration(correlation_mm=length_mm, scale=round(scale, 4))


def _log_errors(
    pairs: Sequence[Pair], predictions: Sequence[SctPrediction], region: str
) -> NDArray[np.float64]:
    """The log of the sigma that each voxel needs, and of the one that it was given, (2, voxels)."""
    parts = []
    for pair, prediction in zip(pairs, predictions, strict=True):
        voxels = np.flatnonzero(regions(pair)[region])
        voxels = voxels[:: len(voxels) // _MOST_VOXELS_A_PATIENT + 1]
        hu, sigma_hu = (
            prediction.maps[q].voxels.take(voxels) for q in (Quantity.SCT, Quantity.SCT_UNCERTAINTY)
        )
        needed_hu = np.abs(hu - pair.ct_hu.take(voxels)).clip(1) / COVERAGE_SIGMAS
        parts.append(np.log([needed_hu, sigma_hu]))
    return np.concatenate(parts, axis=1)
