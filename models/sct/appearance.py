"""A few numbers that tell one kind of MR image from another, whatever its header says."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from conversion.masks import shrunk
from conversion.terms import Quantity, Role
from models.sct.inference import SctPrediction
from models.sct.preprocessing import PreparedMr

_SLICES = 12
# Every feature is positive, and may lie this factor beyond what the model's own patients showed.
_MARGIN = 1.5
# Keeps ratios of near-zero signals steady.
_FLOOR = 0.02
_GRAIN, _DOUBT, _WIDTH = "grain", "typical predicted error (HU)", "body width (mm)"


def mr_appearance(mr: PreparedMr, roles: Sequence[Role]) -> dict[str, float]:
    """Signals are shares of the bright tissue's. A feature that the image does not show is left out."""
    occupied = np.flatnonzero(mr.body.any(axis=(1, 2)))
    chosen = occupied[:: -(-len(occupied) // _SLICES)]
    body = mr.body[chosen]
    under_skin, inner = shrunk(body, 2) & ~shrunk(body, 6), shrunk(body, 8)
    inner = inner if inner.any() else body
    features = {_WIDTH: float(np.median([_widest_part(plane) for plane in body])) * mr.grid.spacing_mm[0]}
    for role, signal in zip(roles, mr.channels[:, chosen], strict=True):
        darkest, dark = np.percentile(signal[inner], (5, 25)).clip(0) + _FLOOR
        smooth = ndimage.uniform_filter(signal, (1, 3, 3))
        features[f"{role} darkest twentieth"] = darkest
        features[f"{role} darkest quarter"] = dark
        features[f"{role} {_GRAIN}"] = np.median(np.abs(signal - smooth)[inner]) + _FLOOR / 2
        if under_skin.any():
            features[f"{role} contrast under the skin"] = (
                np.median(signal[under_skin]).clip(0) + _FLOOR
            ) / dark
    return {name: float(value) for name, value in features.items()}


def network_doubt(prediction: SctPrediction) -> dict[str, float]:
    """A network that meets textures which it never saw predicts a large error nearly everywhere."""
    sparse = np.s_[:, ::3, ::3]
    sigma_hu = prediction.maps[Quantity.SCT_UNCERTAINTY].voxels[sparse][prediction.mr.body[sparse]]
    return {_DOUBT: float(np.median(sigma_hu))}


def appearance_bounds(patients: Sequence[dict[str, float]]) -> dict[str, tuple[float, float]]:
    """A cleaner image or a surer network is no cause to hold a case, so those have no lower bound."""
    bounds = {}
    for name in dict.fromkeys(name for features in patients for name in features):
        values = [features[name] for features in patients if name in features]
        least = 0 if name.endswith((_GRAIN, _DOUBT)) else min(values) / _MARGIN
        bounds[name] = (round(least, 4), round(max(values) * _MARGIN, 4))
    return bounds


def _widest_part(plane: NDArray[np.bool_]) -> int:
    """In pixels. Two legs count as one limb unless they touch."""
    return max(
        int(columns.stop - columns.start) for _, columns in ndimage.find_objects(ndimage.label(plane)[0])
    )
