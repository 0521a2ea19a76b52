"""How far an sCT lies from the aligned real CT. As in the paper, an error is CT minus sCT."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from conversion.masks import grown, shrunk
from conversion.terms import AIR_HU, DENSEST_HU, Quantity
from models.interval import COVERAGE_SIGMAS
from models.sct.inference import SctPrediction
from models.sct.pairs import BONE_HU, GAS_HU, Pair

Figures = dict[str, float]
_HU_RANGE = DENSEST_HU - AIR_HU
_SSIM_WINDOW = (1, 7, 7)
_BULK_CLASSES = 4


def regions(pair: Pair) -> dict[str, NDArray[np.bool_]]:
    """The paper's regions. Its edge is a band of seven voxels on the body contour."""
    body, ct_hu = pair.body, pair.ct_hu
    return {
        "body": body,
        "soft tissue": body & (ct_hu >= GAS_HU) & (ct_hu <= BONE_HU),
        "bone": body & (ct_hu > BONE_HU),
        "air": body & (ct_hu < GAS_HU),
        "edge": pair.covered & grown(pair.mr.body, 3) & ~shrunk(pair.mr.body, 4),
    }


def score(pair: Pair, sct_hu: NDArray[np.int16], sigma_hu: NDArray[np.int16] | None = None) -> Figures:
    """One patient's figures. Those of a region that the patient lacks are left out."""
    error_hu, masks = (pair.ct_hu - sct_hu).astype(np.float32), regions(pair)
    figures = {}
    for name, mask in masks.items():
        if mask.any():
            figures[f"{name} MAE (HU)"] = np.abs(error_hu[mask]).mean()
            figures[f"{name} mean error (HU)"] = error_hu[mask].mean()
    body = masks["body"]
    figures["PSNR (dB)"] = 10 * np.log10(_HU_RANGE**2 / np.square(error_hu[body]).mean().clip(1e-6))
    figures["SSIM"] = _ssim(pair.ct_hu, sct_hu)[body].mean()
    drawn = body & (sct_hu > BONE_HU)
    if masks["bone"].any():
        figures["bone Dice"] = 2 * (drawn & masks["bone"]).sum() / (drawn.sum() + masks["bone"].sum())
    if sigma_hu is not None:
        within = np.abs(error_hu) <= COVERAGE_SIGMAS * sigma_hu
        for name in "body", "soft tissue", "bone":
            if masks[name].any():
                figures[f"{name} within 95% interval (%)"] = 100 * within[masks[name]].mean()
    return {name: float(value) for name, value in figures.items()}


def score_prediction(pair: Pair, prediction: SctPrediction) -> Figures:
    return score(pair, *(prediction.maps[q].voxels for q in (Quantity.SCT, Quantity.SCT_UNCERTAINTY)))


def mean_figures(patients: Sequence[Figures]) -> Figures:
    names = dict.fromkeys(name for figures in patients for name in figures)
    return {name: float(np.mean([own[name] for own in patients if name in own])) for name in names}


def all_water(pair: Pair) -> NDArray[np.int16]:
    return np.where(pair.mr.body, 0, AIR_HU).astype(np.int16)


def bulk_density(pair: Pair) -> NDArray[np.int16]:
    """Classes of MR intensity, each with its median HU in the patient's own CT: bulk density's best case."""
    signal = pair.mr.channels[0]
    sample = signal[pair.body][::7]
    centres = np.linspace(0, 1, _BULK_CLASSES)
    for _ in range(20):
        labels = np.digitize(sample, (centres[1:] + centres[:-1]) / 2)
        centres = (np.bincount(labels, sample, _BULK_CLASSES) + centres) / (
            np.bincount(labels, None, _BULK_CLASSES) + 1
        )
    classes = np.digitize(signal, (centres[1:] + centres[:-1]) / 2)
    sct_hu = all_water(pair)
    for label in np.unique(classes[pair.body]):
        sct_hu[pair.mr.body & (classes == label)] = np.median(pair.ct_hu[pair.body & (classes == label)])
    return sct_hu


def _ssim(first_hu: NDArray[np.int16], second_hu: NDArray[np.int16]) -> NDArray[np.float32]:
    """Wang et al. 2004 in each slice, on a scale that starts at air."""
    x, y = ((hu - AIR_HU).astype(np.float32) / _HU_RANGE for hu in (first_hu, second_hu))
    mean_x, mean_y, squares, product = (
        ndimage.uniform_filter(v, _SSIM_WINDOW) for v in (x, y, x * x + y * y, x * y)
    )
    means_squared, means_product = mean_x**2 + mean_y**2, mean_x * mean_y
    brightness = (2 * means_product + 0.01**2) / (means_squared + 0.01**2)
    return np.asarray(
        brightness * (2 * (product - means_product) + 0.03**2) / (squares - means_squared + 0.03**2)
    )
