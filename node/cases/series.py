"""The stored volumes, as users list and name them."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from conversion.errors import InputError
from conversion.terms import Role
from db.schema.images import StoredVolume
from node.audit import Signature, audit
from node.home import Home
from node.matching.cases import match_patient
from node.matching.volumes import NO_ROLE, as_received
from node.records import Record, timestamp


def find_volumes(session: Session, name: str) -> Sequence[StoredVolume]:
    """A name is a series UID, for all its volumes, or the number of one volume."""
    is_number = name.isdecimal() and len(name) < 16
    condition = StoredVolume.id == int(name) if is_number else StoredVolume.series_uid == name
    if not (rows := session.scalars(select(StoredVolume).where(condition)).all()):
        raise InputError(f"There is no series or volume {name!r}. See `rhonode series list`.")
    return rows


def list_series(home: Home, *, patient_id: str | None = None, limit: int | None = None) -> list[Record]:
    """One record for each volume, newest first."""
    query = select(StoredVolume).order_by(StoredVolume.last_received_at.desc()).limit(limit)
    if patient_id is not None:
        query = query.where(StoredVolume.patient_id == patient_id)
    with home.reading() as session:
        return [
            {
                "volume": volume.number,
                "patient_id": volume.stack.info.patient.id,
                "description": volume.stack.info.description,
                "role": volume.role,
                "shape": [volume.slice_count, *volume.stack.shape[1:]],
                "usable": volume.stack.usable,
                "problems": list(volume.stack.problems),
                "received_at": timestamp(volume.received_at),
                "series_uid": volume.stack.info.series_uid,
            }
            for volume in map(as_received, session.scalars(query.execution_options(yield_per=500)))
        ]


def set_role(home: Home, name: str, role: Role | None, signature: Signature) -> None:
    """Overrule the patterns for one volume. Without a role, it takes no part in matching."""
    with home.session() as session:
        row, *others = find_volumes(session, name)
        if others:
            numbers = ", ".join(str(one.id) for one in (row, *others))
            raise InputError(f"The series {name} holds the volumes {numbers}. Give one of those numbers.")
        modality = as_received(row).stack.info.modality
        if role and modality != ("MR" if role.is_mr else "CT"):
            raise InputError(f"Volume {row.id} is {modality}, so it cannot be {role}. Check its number.")
        row.assigned_role = role or NO_ROLE
        audit(session, signature, "set-role", f"series {row.series_uid}", volume=row.id, role=role)
        match_patient(home, session, row.patient_id)
