"""The pictures of an evaluation."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from conversion.terms import Quantity
from models.sct.evaluation.metrics import regions
from models.sct.inference import SctPrediction
from models.sct.pairs import Pair

_ERROR_EDGES_HU = np.arange(-1000, 1001, 25)
_SIGMA_EDGES_HU = np.arange(0, 1201, 15)
_WINDOW_HU = (-300, 900)

Histograms = dict[str, NDArray[np.int64]]
"""For each region, the counts of errors and of uncertainties, (2, bins). Those of patients add up."""


def count_errors(pair: Pair, prediction: SctPrediction) -> Histograms:
    error_hu = pair.ct_hu - prediction.maps[Quantity.SCT].voxels
    sigma_hu = prediction.maps[Quantity.SCT_UNCERTAINTY].voxels
    binned = ((error_hu, _ERROR_EDGES_HU), (sigma_hu, _SIGMA_EDGES_HU))
    return {
        name: np.stack([np.histogram(values[mask], edges)[0] for values, edges in binned])
        for name, mask in regions(pair).items()
    }


def draw_histograms(histograms: Mapping[str, NDArray[np.int64]], path: Path) -> None:
    figure = Figure(figsize=(12, 4.5), layout="constrained")
    panels = (("CT minus sCT (HU)", _ERROR_EDGES_HU), ("Uncertainty map (HU)", _SIGMA_EDGES_HU))
    for index, (label, edges) in enumerate(panels):
        axes = figure.add_subplot(1, 2, index + 1)
        for region, counts in histograms.items():
            axes.stairs(counts[index] / max(counts[index].sum(), 1), edges, label=region)
        axes.set(xlabel=label, ylabel="Share of the region's voxels", yscale="log", ylim=(1e-5, 1))
        axes.legend()
    figure.savefig(path, dpi=90)


def draw_panel(pair: Pair, prediction: SctPrediction, path: Path) -> None:
    """Three slices, at the quartiles of the body's length, so that none is picked for its looks."""
    sct_hu = prediction.maps[Quantity.SCT].voxels
    columns = (
        ("MR", pair.mr.channels[0], "gray", (0, 1.1)),
        ("CT (HU)", pair.ct_hu, "gray", _WINDOW_HU),
        ("sCT (HU)", sct_hu, "gray", _WINDOW_HU),
        ("CT minus sCT (HU)", (pair.ct_hu - sct_hu) * pair.covered, "RdBu_r", (-300, 300)),
        ("Uncertainty (HU)", prediction.maps[Quantity.SCT_UNCERTAINTY].voxels, "magma", (0, 300)),
    )
    slices = np.quantile(np.flatnonzero(pair.body.any(axis=(1, 2))), (0.75, 0.5, 0.25), method="nearest")
    _, height, width = sct_hu.shape
    figure = Figure(figsize=(16, 1.5 + 9.3 * min(height / width, 1.3)), layout="constrained")
    figure.suptitle(pair.scans.patient_id, parse_math=False)
    grid = figure.subplots(len(slices), len(columns), squeeze=False)
    for column, (title, voxels, colours, (low, high)) in zip(grid.T, columns, strict=True):
        for axes, index in zip(column, slices, strict=True):
            image = axes.imshow(voxels[index], cmap=colours, vmin=low, vmax=high)
            axes.set_axis_off()
        column[0].set_title(title)
        figure.colorbar(image, ax=column, location="bottom", shrink=0.8, pad=0.01)
    figure.savefig(path, dpi=90)
