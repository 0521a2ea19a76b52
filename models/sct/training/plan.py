"""What a training run is asked to do, and which patients it does it with."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from hashlib import sha256

import numpy as np

from conversion.calibration.documents import HuCurve
from conversion.dicom.stack import Stack
from conversion.errors import InputError
from conversion.names import require_name
from conversion.terms import Role
from models.bundle import Bundle
from models.sct.architectures import WIDTHS, Architecture
from models.sct.pairs import Cohort, find_cohort
from models.sct.settings import SctSettings

_VALIDATION_SHARE = 0.2
# Finer grids cost time, and add nothing to a dose calculation.
_FINEST_PIXEL_MM, _FINEST_SLICE_MM = 0.8, 2.0
_KEPT_IN_FINE_TUNING = {
    "architecture",
    "widths",
    "pixel_mm",
    "slice_mm",
    "mr_quantiles",
    "seen_series",
    "unlearnt_series",
}


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Left empty, `roles` and `architecture` follow `start`, or are the one MR role and the default."""

    name: str
    steps: int
    architecture: Architecture | None = None
    roles: tuple[Role, ...] = ()
    start: Bundle | None = None
    curve: HuCurve | None = None
    anatomy: str = ""
    body_parts: tuple[str, ...] = ()
    source: str = ""

    def __post_init__(self) -> None:
        require_name(self.name, "model")
        if not all(role.is_mr for role in self.roles) or len(set(self.roles)) < len(self.roles):
            raise InputError(f"{', '.join(self.roles)} cannot be a model's input. Name MR roles, once each.")
        if self.start:
            card, own = self.start.card, SctSettings.from_card(self.start.card).architecture
            if self.architecture not in (None, own) or len(self.roles) not in (0, len(card.roles)):
                raise InputError(
                    f"{card.name} is a {own} with {len(card.roles)} channel(s), and fine-tuning keeps both. "
                    "Leave out --architecture, and name that many roles or none."
                )

    def roles_among(self, stacks: Sequence[Stack]) -> tuple[Role, ...]:
        if self.roles:
            return self.roles
        if self.start:
            return self.start.card.roles
        found = sorted({stack.role for stack in stacks if stack.role and stack.role.is_mr})
        if len(found) != 1:
            raise InputError(
                f"The folder holds {' and '.join(found) or 'no MR with a role'}. Name the model's input with "
                "--role, or run `rhonode inspect` to see how roles were given."
            )
        return tuple(found)

    def settings_for(self, training: Cohort) -> SctSettings:
        if self.start:
            return SctSettings(
                **SctSettings.from_card(self.start.card).model_dump(include=_KEPT_IN_FINE_TUNING)
            )
        spacings_mm = [scans.first_mr.grid.axial_spacing_mm for scans in training.patients]
        finer_mm, _, z_mm = np.median(spacings_mm, axis=0).round(3).tolist()
        architecture = self.architecture or Architecture.SMALL
        return SctSettings(
            architecture=architecture,
            widths=WIDTHS[architecture],
            pixel_mm=max(finer_mm, _FINEST_PIXEL_MM),
            slice_mm=max(z_mm, _FINEST_SLICE_MM),
        )


def split_patients(
    stacks: Sequence[Stack],
    validation_stacks: Sequence[Stack] | None,
    roles: Sequence[Role],
    learnt_series: Collection[str] = (),
) -> tuple[Cohort, Cohort]:
    """Training and validation patients. Unless given, the latter are a fifth, picked by a hash.

    `learnt_series` are those of the model that is fine-tuned. They would flatter it, so none may validate.
    """
    training = find_cohort(stacks, roles)
    if validation_stacks is None:
        training.require(2, "Training")
        shuffled = sorted(
            training.patients,
            key=lambda scans: (scans.digest in learnt_series, sha256(scans.patient_id.encode()).digest()),
        )
        count = max(1, round(_VALIDATION_SHARE * len(shuffled)))
        training, validation = Cohort(shuffled[count:], training.dropped), Cohort(shuffled[:count])
    else:
        validation = find_cohort(validation_stacks, roles)
        training.require(1, "Training")
        validation.require(1, "Validation")
    counts = Counter(scans.patient_id for scans in (*training.patients, *validation.patients))
    if shared := [patient_id for patient_id, count in counts.items() if count > 1]:
        raise InputError(
            f"{', '.join(shared)} would both train and validate. Keep each patient in one folder."
        )
    if known := [scans.patient_id for scans in validation.patients if scans.digest in learnt_series]:
        raise InputError(
            f"{', '.join(known)} would validate, but the first model may have learnt from them. "
            "Give --validation patients that it has never seen."
        )
    return training, validation
