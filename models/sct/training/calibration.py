"""Scales the network's error so that its interval holds on patients that it never learnt from."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from conversion.terms import Quantity
from models.sct.evaluation.metrics import regions
from models.sct.inference import SctPrediction
from models.sct.pairs import Pair
from models.sct.settings import COVERAGE, COVERAGE_SIGMAS, ErrorCalibration

_POWERS = np.linspace(0.7, 1.5, 33)
_MOST_VOXELS_A_PATIENT = 50_000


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
