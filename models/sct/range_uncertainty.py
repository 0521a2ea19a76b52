"""The uncertainty of each spot's range, predicted from the MR alone."""

import numpy as np
from numpy.typing import NDArray

from conversion.protons.medium import Medium
from conversion.protons.ranges import SpotRanges
from conversion.protons.uncertainty import spot_sigmas
from conversion.terms import Quantity
from models.bundle import Bundle
from models.sct.inference import SctPrediction
from models.sct.settings import SctSettings


def range_sigma_mm(
    bundle: Bundle, prediction: SctPrediction, ranges: SpotRanges, sct: Medium
) -> NDArray[np.float64] | None:
    """One standard deviation of R80, or of water-equivalent thickness for a spot that leaves the body.

    `ranges` were found on `sct`, the prediction's image. None if the model's range error is not calibrated.
    """
    calibration = SctSettings.from_card(bundle.card).range_error
    if calibration is None:
        return None
    sigma_hu = prediction.maps[Quantity.SCT_UNCERTAINTY]
    sigmas = spot_sigmas(ranges, sct, sigma_hu, **calibration.model_dump())
    return np.where(ranges.hits, sigmas.range_or_wet_mm, np.nan)
