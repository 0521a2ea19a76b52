"""From series to a bundle: align, learn, calibrate on the validation patients, and write the card."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from conversion.calibration.documents import HuCurve
from conversion.dicom.stack import Stack
from conversion.errors import InputError
from conversion.progress import Progress, no_progress
from conversion.terms import Product, Role
from models.bundle import CARD_FILE, Bundle, write_bundle
from models.card import ModelCard
from models.sct.appearance import appearance_bounds, mr_appearance, network_doubt
from models.sct.architectures import Architecture
from models.sct.evaluation.metrics import Figures, mean_figures, score_prediction
from models.sct.inference import SctPrediction, predict_prepared
from models.sct.networks import Network, build_network, load_network
from models.sct.pairs import Pair
from models.sct.paper.preprocessing import body_quantiles, matched
from models.sct.scope import scope_of
from models.sct.settings import SctSettings
from models.sct.training.calibration import calibrate_error, calibrate_range
from models.sct.training.checkpoint import Checkpoint
from models.sct.training.learners import learner_for
from models.sct.training.loop import fit
from models.sct.training.plan import Plan, split_patients
from models.simulation.scanner import MANUFACTURER as SIMULATOR

CHECKPOINT_FILE = "unfinished.pt"
# Enough for the mean that the card reports.
_VALIDATION_SAMPLES = 5
# As a share of the usual learning rate, which would erase what the first model knew.
_FINE_TUNING_RATE = 0.3


@dataclass(frozen=True)
class Trained:
    """`dropped` gives the reason for each patient who was left out, by patient ID."""

    bundle: Bundle
    dropped: dict[str, str]


def train_sct(
    stacks: Sequence[Stack],
    plan: Plan,
    folder: Path,
    *,
    validation_stacks: Sequence[Stack] | None = None,
    progress: Progress = no_progress,
) -> Trained:
    """Writes the bundle to `folder`. Called again after an interruption, it carries on from there."""
    if (folder / CARD_FILE).exists():
        raise InputError(f"{folder} already holds a model. Choose another folder.")
    roles = plan.roles_among(stacks)
    learnt_before = SctSettings.from_card(plan.start.card).learnt_series if plan.start else ()
    cohorts = split_patients(stacks, validation_stacks, roles, learnt_before)
    settings = plan.settings_for(cohorts[0])
    series = [[scans.digest for scans in cohort.patients] for cohort in cohorts]
    run = repr((series, roles, settings, plan.steps, plan.start and plan.start.hash))
    checkpoint = Checkpoint(folder / CHECKPOINT_FILE, run)

    training, validation = (list(cohort.aligned(settings, progress)) for cohort in cohorts)
    cohorts[0].require(1, "Training")
    cohorts[1].require(1, "Validation")
    if settings.architecture is Architecture.PIX2PIX and not settings.mr_quantiles:
        settings = _with_reference_histograms(settings, training)
        training, validation = (
            [_matched(pair, settings) for pair in pairs] for pairs in (training, validation)
        )

    torch.manual_seed(0)
    network = load_network(plan.start) if plan.start else build_network(settings, len(roles))
    learner = learner_for(network, settings, len(roles))
    rate = _FINE_TUNING_RATE if plan.start else 1.0
    cpu_s = fit(
        learner, training, settings, steps=plan.steps, rate=rate, checkpoint=checkpoint, progress=progress
    )

    settings, figures = _validated(network, settings, training, validation, plan.curve, progress)
    figures |= {"training steps": plan.steps, "training CPU time (s)": cpu_s}
    card = _card(plan, roles, settings, training, validation, figures)
    bundle = write_bundle(folder, card, network.state_dict())
    checkpoint.path.unlink()
    return Trained(bundle, cohorts[0].dropped | cohorts[1].dropped)


def _with_reference_histograms(settings: SctSettings, training: Sequence[Pair]) -> SctSettings:
    quantiles = np.array([body_quantiles(pair.mr.channels, pair.mr.body) for pair in training])
    reference = (quantiles / quantiles[..., -1:]).mean(axis=0).round(4)
    return settings.model_copy(update={"mr_quantiles": tuple(map(tuple, reference.tolist()))})


def _matched(pair: Pair, settings: SctSettings) -> Pair:
    channels = matched(pair.mr.channels, pair.mr.body, settings.mr_quantiles)
    return replace(pair, mr=replace(pair.mr, channels=channels))


def _validated(
    network: Network,
    settings: SctSettings,
    training: Sequence[Pair],
    validation: Sequence[Pair],
    curve: HuCurve | None,
    progress: Progress,
) -> tuple[SctSettings, Figures]:
    """The settings with their calibration and bounds, and the validation patients' mean figures."""

    def predict(pair: Pair) -> SctPrediction:
        quick = settings.model_copy(update={"dropout_samples": _VALIDATION_SAMPLES})
        return predict_prepared(network, quick, pair.mr, lambda _, done: progress("validating", done))

    everyone = [*training, *validation]
    appearances = [mr_appearance(pair.mr, list(pair.scans.mr)) for pair in everyone]
    predicts_error = settings.architecture is not Architecture.PIX2PIX
    if predicts_error:
        error = calibrate_error(validation, [predict(pair) for pair in validation])
        settings = settings.model_copy(update={"error": error})
    predictions = [predict(pair) for pair in validation]
    if predicts_error:
        appearances += map(network_doubt, chain(map(predict, training), predictions))
    patients = [score_prediction(*each) for each in zip(validation, predictions, strict=True)]
    seen = {*settings.seen_series, *(pair.scans.digest for pair in everyone)}
    learnt = settings.learnt_series | {pair.scans.digest for pair in training}
    update = {
        "range_error": calibrate_range(validation, predictions, curve) if predicts_error and curve else None,
        "appearance": appearance_bounds(appearances),
        "seen_series": tuple(sorted(seen)),
        "unlearnt_series": tuple(sorted(seen - learnt)),
    }
    figures = {f"validation {name}": value for name, value in mean_figures(patients).items()}
    return settings.model_copy(update=update), figures


def _card(
    plan: Plan,
    roles: tuple[Role, ...],
    settings: SctSettings,
    training: Sequence[Pair],
    validation: Sequence[Pair],
    figures: Figures,
) -> ModelCard:
    cts = [pair.scans.ct.info for pair in training]
    scanners = Counter(
        (f"{info.scanner.manufacturer} {info.scanner.model}".strip() or "unknown scanner", info.kvp)
        for info in cts
    ).most_common()
    simulated = any(info.scanner.manufacturer == SIMULATOR for info in cts)
    kind = "simulated" if simulated else "real"
    sentences = [
        f"MR and CT of {len(training)} {kind} patients; calibrated on {len(validation)} others.",
        plan.source,
        f"Fine-tuned from {plan.start.card.name} ({plan.start.hash[:12]})." if plan.start else "",
    ]
    stacks = [stack for pair in (*training, *validation) for stack in pair.scans.mr.values()]
    return ModelCard(
        name=plan.name,
        product=Product.SCT,
        architecture=settings.architecture,
        roles=roles,
        trained_on=" ".join(filter(None, sentences)),
        simulated=simulated,
        scope=scope_of(stacks, anatomy=plan.anatomy, body_parts=plan.body_parts),
        imitated_ct="; ".join(
            f"{scanner}, {f'{kvp:g}' if kvp else 'unknown'} kVp ({count} of {len(cts)} patients)"
            for (scanner, kvp), count in scanners
        ),
        imitated_kvp=scanners[0][0][1],
        hu_curve=plan.curve.name if plan.curve else "",
        settings=settings.for_card(),
        figures={name: round(value, 3) for name, value in figures.items()},
    )
