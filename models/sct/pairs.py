"""Finds each patient's MR and CT in a folder, and brings the CT onto the MR."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

from conversion.body import ct_body
from conversion.dicom.choice import stacks_by_role
from conversion.dicom.pixels import load_volume
from conversion.dicom.stack import Stack
from conversion.errors import InputError
from conversion.masks import grown
from conversion.progress import Progress
from conversion.registration.acquisitions import share_frame
from conversion.registration.align import register
from conversion.registration.quality import Quality
from conversion.registration.transform import Registration
from conversion.registration.warp import warp
from conversion.terms import AIR_HU, DENSEST_HU, Role
from conversion.volume import Volume
from models.sct.preprocessing import PreparedMr, prepare_mr
from models.sct.scope import require_one_frame
from models.sct.settings import SctSettings

BONE_HU, GAS_HU = 250, -200
_LEAST_COVERED_BODY = 0.25
# Well above chance, but below what a patient's own result needs: a loose pair can still teach.
_LEAST_AGREEMENT = 0.08


@dataclass(frozen=True)
class Scans:
    """One patient's series: the model's MR channels, in order, and the CT."""

    mr: dict[Role, Stack]
    ct: Stack

    @property
    def patient_id(self) -> str:
        return self.ct.info.patient.id

    @property
    def first_mr(self) -> Stack:
        return next(iter(self.mr.values()))

    @property
    def digest(self) -> str:
        """Recognises the MR again, without naming it."""
        return sha256(self.first_mr.info.series_uid.encode()).hexdigest()[:12]

    def load_mr(self) -> dict[Role, Volume]:
        return {role: load_volume(stack) for role, stack in self.mr.items()}

    def load_ct(self) -> Volume:
        """The CT without its couch, which no MR shows."""
        ct = load_volume(self.ct)
        # The margin keeps the skin's partial volume.
        patient = grown(ct_body(ct), 2)
        return Volume(np.where(patient, ct.voxels.clip(AIR_HU, DENSEST_HU), AIR_HU), ct.grid)


@dataclass(frozen=True)
class Pair:
    """`ct_hu` lies on the MR's grid, and means something where `covered` is True."""

    scans: Scans
    mr: PreparedMr
    ct_from_mr: Registration
    ct_hu: NDArray[np.int16]
    covered: NDArray[np.bool_]

    @classmethod
    def warped(cls, scans: Scans, mr: PreparedMr, ct: Volume, ct_from_mr: Registration) -> "Pair":
        warped = warp([ct], ct_from_mr, mr.grid, outside=AIR_HU)
        return cls(scans, mr, ct_from_mr, warped.voxels[0].round().astype(np.int16), warped.covered)

    @property
    def body(self) -> NDArray[np.bool_]:
        """The part of the MR's body that the CT covers."""
        return self.mr.body & self.covered


@dataclass
class Cohort:
    """The patients who can be used. `dropped` gives the reason for each other one, by patient ID."""

    patients: list[Scans] = field(default_factory=list)
    dropped: dict[str, str] = field(default_factory=dict)

    def aligned(self, settings: SctSettings, progress: Progress) -> Iterator[Pair]:
        """The pairs, one at a time. Those that cannot be read or aligned join `dropped`."""
        for done, scans in enumerate(self.patients):
            progress("aligning pairs", done / len(self.patients))
            try:
                yield align_pair(scans, settings)
            except InputError as error:
                self.dropped[scans.patient_id] = str(error)

    def require(self, count: int, purpose: str) -> None:
        usable = sum(scans.patient_id not in self.dropped for scans in self.patients)
        if usable < count:
            reasons = "".join(f"\n  {patient}: {reason}" for patient, reason in self.dropped.items())
            raise InputError(
                f"{purpose} needs at least {count} patient(s) with both MR and CT, and {usable} can be used. "
                f"Add patients, or mend those that were dropped.{reasons}"
            )


def find_cohort(stacks: Sequence[Stack], roles: Sequence[Role]) -> Cohort:
    """Joins series by patient, however they are filed."""
    by_patient = defaultdict(list)
    for stack in stacks:
        by_patient[stack.info.patient.id].append(stack)
    cohort = Cohort()
    if by_patient.pop("", None):
        cohort.dropped["(no ID)"] = "Series with no patient ID cannot be paired."
    for patient_id, own in sorted(by_patient.items()):
        try:
            chosen = stacks_by_role(own, [*roles, Role.CT])
        except InputError as error:
            cohort.dropped[patient_id] = str(error)
        else:
            cohort.patients.append(Scans({role: chosen[role] for role in roles}, chosen[Role.CT]))
    return cohort


def align_pair(scans: Scans, settings: SctSettings) -> Pair:
    """Registers the real images to each other. No model has a part in it."""
    require_one_frame(scans.mr)
    mr = prepare_mr(scans.load_mr(), list(scans.mr), settings)
    ct = scans.load_ct()
    fixed = Volume(mr.channels.sum(axis=0), mr.grid)
    registration = register(fixed, [ct], same_frame=share_frame(scans.first_mr, scans.ct))
    quality = registration.quality
    if quality.agreement < _LEAST_AGREEMENT:
        raise InputError(
            f"The edges of MR and CT agree by {quality.agreement:.2f}, and a pair needs {_LEAST_AGREEMENT}. "
            "Check that both show the same part of the same patient."
        )
    # Overlap and outline are not judged: what stays misaligned is masked.
    if failure := Quality(turn_deg=quality.turn_deg, smallest_jacobian=quality.smallest_jacobian).failure:
        raise InputError(f"The CT could not be aligned with the MR: {failure}.")
    pair = Pair.warped(scans, mr, ct, registration)
    if (share := pair.body.sum() / mr.body.sum()) < _LEAST_COVERED_BODY:
        raise InputError(f"The CT covers only {share:.0%} of the body in the MR. Give scans of one region.")
    return pair
