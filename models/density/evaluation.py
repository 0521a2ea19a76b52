"""Scores density models on phantoms, beside Eq. 8, as Table 5 of Chang et al. (2023) does."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from conversion.calibration.documents import DualEnergyCalibration
from conversion.errors import InputError
from models.bundle import Bundle
from models.density.inference import predict_density
from models.density.phantom_case import PhantomCase
from models.density.scoring import InsertScore, Maps, score_inserts, summarise_scores

EQUATION_8 = "Eq. 8"
SEEN, UNSEEN = "seen", "unseen"

Scores = dict[str, list[InsertScore]]
"""By model. Every list holds the same inserts in the same order."""


@dataclass(frozen=True)
class Evaluation:
    """A material is seen if the calibration or any of the models was fitted to an insert of its name."""

    groups: dict[str, Scores]

    def as_record(self) -> dict[str, object]:
        return {
            group: {
                model: {
                    "figures": summarise_scores(scores),
                    "inserts": [
                        {
                            "phantom": score.phantom,
                            "name": score.insert.material.name,
                            "true_g_cm3": score.true_g_cm3,
                            "error_percent": round(score.error_percent, 3),
                        }
                        for score in scores
                    ],
                }
                for model, scores in by_model.items()
            }
            for group, by_model in self.groups.items()
        }


def evaluate_models(
    bundles: Sequence[Bundle], cases: Iterable[tuple[PhantomCase, DualEnergyCalibration]]
) -> Evaluation:
    names = [bundle.card.name for bundle in bundles]
    if len(set(names)) < len(names):
        raise InputError(f"The models' names repeat: {', '.join(names)}. Give each model once.")
    trained_on = {name for bundle in bundles for name in bundle.card.settings.get("materials", ())}
    groups: dict[str, Scores] = {SEEN: {}, UNSEEN: {}}
    for case, calibration in cases:
        seen = trained_on | {
            each.insert.material.name for scan in calibration.scans for each in scan.readings
        }
        scores = {EQUATION_8: score_inserts(case.scan, Maps.of_equation_8(case.scan, calibration))}
        for bundle in bundles:
            volumes = {role: case.volumes[role] for role in bundle.card.roles}
            prediction = predict_density(bundle, volumes, calibration, case.mr_from_ct)
            scores[bundle.card.name] = score_inserts(case.scan, Maps.of(prediction))
        for model, inserts in scores.items():
            for score in inserts:
                groups[SEEN if score.insert.material.name in seen else UNSEEN].setdefault(model, []).append(
                    score
                )
    return Evaluation({group: scores for group, scores in groups.items() if scores})
