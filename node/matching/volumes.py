"""Splits a patient's stored series into volumes, and reads those back."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from conversion.dicom.stack import Slice, Stack
from conversion.terms import Role
from db.schema.cases import Case
from db.schema.images import Instance, QuarantinedInstance, StoredVolume
from node.home import Home

NO_ROLE = "none"
"""The assigned role of a volume that someone has taken out of matching."""


@dataclass(frozen=True, kw_only=True)
class ReceivedVolume:
    """`stack` has no slices, and has the role that someone assigned if they did."""

    number: int
    stack: Stack
    slice_count: int
    slices_sha256: str
    senders: Sequence[str]
    received_at: datetime
    quarantined: bool
    cut_off: bool = False

    @property
    def role(self) -> Role | None:
        return self.stack.role

    @property
    def acquisition(self) -> tuple[str, str]:
        """The issuer of the patient ID and the frame of reference."""
        return self.stack.info.patient.issuer, self.stack.info.frame_uid

    @property
    def extent_mm(self) -> float:
        return round(self.stack.grid.shape[0] * self.stack.grid.spacing_mm[2], 2)

    def __str__(self) -> str:
        return f"{self.stack.info.description!r} (volume {self.number})"


@dataclass(frozen=True)
class Split:
    """The volumes of a patient's series with fresh instances, as of the instance `newest_id`."""

    patient_id: str
    newest_id: int
    volumes_by_series: dict[str, list[StoredVolume]]


def split_fresh_series(home: Home, patient_id: str) -> Split:
    """The slow half of indexing. It reads no other series, and holds no lock."""
    from conversion.dicom.header import Header
    from conversion.dicom.split import split_stacks

    fresh_series = select(Instance.series_uid).filter_by(patient_id=patient_id, fresh=True).distinct()
    columns = (
        Instance.id,
        Instance.sop_instance_uid,
        Instance.sender,
        Instance.received_at,
        Instance.header_json,
    )
    newest_id, volumes_by_series = 0, {}
    with home.reading() as session:
        for series_uid in session.scalars(fresh_series).all():
            rows = session.execute(
                select(*columns).filter_by(patient_id=patient_id, series_uid=series_uid)
            ).all()
            arrivals = {row.sop_instance_uid: (row.sender, row.received_at) for row in rows}
            stacks = split_stacks(
                (Header.model_validate_json(row.header_json) for row in rows), home.patterns
            )
            volumes_by_series[series_uid] = [_stored(stack, arrivals) for stack in stacks]
            newest_id = max(newest_id, *(row.id for row in rows))
    return Split(patient_id, newest_id, volumes_by_series)


def save_split(session: Session, split: Split) -> None:
    """A volume that grows keeps its number, and any role that someone gave it."""
    for series_uid, volumes in split.volumes_by_series.items():
        in_series = {"patient_id": split.patient_id, "series_uid": series_uid}
        disputed = set(
            session.scalars(
                select(Instance.sop_instance_uid)
                .filter_by(**in_series)
                .join(QuarantinedInstance, QuarantinedInstance.sop_instance_uid == Instance.sop_instance_uid)
            )
        )
        ends_in_fault = func.max(Instance.cut_off_at) >= func.max(Instance.received_at)
        cut_off = bool(session.scalar(select(ends_in_fault).select_from(Instance).filter_by(**in_series)))
        earlier = {old.key: old for old in session.scalars(select(StoredVolume).filter_by(**in_series))}
        for volume in volumes:
            volume.quarantined = any(one["sop_instance_uid"] in disputed for one in volume.slices)
            volume.cut_off = cut_off
            if old := earlier.pop(volume.key, None):
                volume.id = old.id
                if (volume.quarantined and not old.quarantined) or (cut_off and not old.cut_off):
                    _withdraw_choice(session, old)
            session.merge(volume)
        for vanished in earlier.values():
            session.delete(vanished)
        session.execute(
            update(Instance).filter_by(**in_series).where(Instance.id <= split.newest_id).values(fresh=False),
            execution_options={"synchronize_session": False},
        )


def _withdraw_choice(session: Session, volume: StoredVolume) -> None:
    """Whoever chose this volume did not know of its new fault."""
    for case in session.scalars(select(Case).filter_by(patient_id=volume.patient_id)):
        case.chosen = [number for number in case.chosen if number != volume.id]


def patient_volumes(session: Session, patient_id: str) -> list[ReceivedVolume]:
    """In an order that does not depend on when they arrived."""
    query = select(StoredVolume).filter_by(patient_id=patient_id)
    return [
        as_received(row) for row in session.scalars(query.order_by(StoredVolume.series_uid, StoredVolume.key))
    ]


def as_received(row: StoredVolume) -> ReceivedVolume:
    fields = {**row.stack, "slices": ()}
    if row.assigned_role:
        role = None if row.assigned_role == NO_ROLE else row.assigned_role
        fields |= {"role": role, "role_reason": "it was set with `rhonode series set-role`"}
    return ReceivedVolume(
        number=row.id,
        stack=Stack.model_validate(fields),
        slice_count=row.slice_count,
        slices_sha256=row.slices_sha256,
        senders=row.senders,
        received_at=row.last_received_at,
        quarantined=row.quarantined,
        cut_off=row.cut_off,
    )


def whole_stack(home: Home, row: StoredVolume) -> Stack:
    """With its slices, whose paths are absolute."""
    slices = tuple(Slice.model_validate({**one, "path": home.folder / one["path"]}) for one in row.slices)
    return as_received(row).stack.model_copy(update={"slices": slices})


def _stored(stack: Stack, arrivals: dict[str, tuple[str, datetime]]) -> StoredVolume:
    fields = stack.model_dump(mode="json")
    slices = fields.pop("slices")
    senders, times = zip(*(arrivals[one.sop_instance_uid] for one in stack.slices), strict=True)
    members = sorted(f"{one.sop_instance_uid}/{one.frame}" for one in stack.slices)
    return StoredVolume(
        patient_id=stack.info.patient.id,
        series_uid=stack.info.series_uid,
        key=stack.key,
        stack=fields,
        slices=slices,
        slice_count=len(slices),
        slices_sha256=sha256(" ".join(members).encode()).hexdigest(),
        senders=sorted(set(senders)),
        last_received_at=max(times),
    )
