"""Scores a model and the two baselines on patients who have a real CT."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from conversion.calibration.documents import HuCurve
from conversion.dicom.stack import Stack
from conversion.progress import Progress, no_progress
from conversion.protons.beam import Beam
from conversion.protons.comparison import RangeComparison, Spots
from conversion.protons.plots import comparison_figure
from conversion.protons.summary import ErrorSummary, summarise
from models.bundle import Bundle
from models.sct.evaluation.figures import Histograms, count_errors, draw_histograms, draw_panel
from models.sct.evaluation.metrics import Figures, all_water, bulk_density, score, score_prediction
from models.sct.evaluation.ranges import Field, interval_figures
from models.sct.inference import SctPrediction, predict_prepared, sub_scts, summarise_samples
from models.sct.networks import Network, load_network
from models.sct.pairs import Pair, find_cohort
from models.sct.paper.pix2pix import Generator
from models.sct.scope import check_scope
from models.sct.settings import SctSettings


class Evaluation(BaseModel):
    """`patients` holds the figures of the model and the baselines, by patient ID and method.

    `range_errors` are those of spots compared by "r80" and by "wet". `range_intervals` judge the "predicted"
    uncertainty of range, or for pix2pix the "dropout spread".
    """

    patients: dict[str, dict[str, Figures]] = {}
    range_errors: dict[str, ErrorSummary] = {}
    range_intervals: dict[str, Figures] = {}
    dropped: dict[str, str] = {}
    warnings: list[str] = []

    def by_method(self) -> dict[str, list[Figures]]:
        methods = next(iter(self.patients.values()))
        return {method: [patient[method] for patient in self.patients.values()] for method in methods}


def evaluate_sct(
    bundle: Bundle,
    stacks: Sequence[Stack],
    *,
    curve: HuCurve | None,
    beam: Beam,
    pictures: Path | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    """Each CT is aligned with its MR, never with the sCT. `pictures` is a folder to draw in."""
    settings, network = SctSettings.from_card(bundle.card), load_network(bundle)
    cohort, evaluation = find_cohort(stacks, bundle.card.roles), Evaluation()
    histograms: Histograms = {}
    comparisons: list[RangeComparison] = []
    sigmas_mm: dict[str, list[Spots]] = defaultdict(list)
    for number, pair in enumerate(cohort.aligned(settings, progress), start=1):
        prediction, samples = _predict(network, settings, pair, progress)
        evaluation.patients[pair.scans.patient_id] = {
            bundle.card.name: score_prediction(pair, prediction),
            "bulk density": score(pair, bulk_density(pair)),
            "all water": score(pair, all_water(pair)),
        }
        evaluation.warnings += _warnings(bundle, settings, pair, prediction)
        if curve:
            field = Field.shot(pair, prediction, curve, beam, samples)
            comparisons.append(field.comparison)
            if samples:
                sigmas_mm["dropout spread"].append(field.comparison.random_mm)
            elif settings.range_error:
                sigmas_mm["predicted"].append(field.sigma_mm(settings.range_error))
        if pictures:
            draw_panel(pair, prediction, pictures / f"patient-{number}.png")
            counts = count_errors(pair, prediction)
            histograms = {region: histograms.get(region, 0) + own for region, own in counts.items()}
    cohort.require(1, "An evaluation")
    evaluation.dropped = cohort.dropped
    if comparisons:
        evaluation.range_errors = summarise(comparisons)
        evaluation.range_intervals = {
            name: interval_figures(comparisons, own) for name, own in sigmas_mm.items()
        }
    else:
        evaluation.warnings.append("The model names no HU curve. For proton range, give --calibration.")
    if pictures:
        draw_histograms(histograms, pictures / "histograms.png")
    if pictures and comparisons:
        comparison_figure(comparisons).savefig(pictures / "ranges.png")
    return evaluation


def _predict(
    network: Network, settings: SctSettings, pair: Pair, progress: Progress
) -> tuple[SctPrediction, list[NDArray[np.int16]]]:
    """The prediction, and the dropout samples behind it if there are any."""
    if isinstance(network, Generator):
        samples = sub_scts(network, settings, pair.mr, progress)
        return summarise_samples(samples, pair.mr), list(samples)
    return predict_prepared(network, settings, pair.mr, progress), []


def _warnings(bundle: Bundle, settings: SctSettings, pair: Pair, prediction: SctPrediction) -> list[str]:
    patient_id, warnings = pair.scans.patient_id, []
    if pair.scans.digest in settings.seen_series:
        warnings.append(f"{patient_id} served to train or calibrate this model, so its figures flatter.")
    if not (scope := check_scope(bundle, pair.scans.mr, prediction)).passed:
        warnings.append(f"{patient_id} would be held. {scope.reason}")
    return warnings
