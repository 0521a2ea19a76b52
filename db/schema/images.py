"""What the node has received. Paths are relative to the node's home."""

from datetime import datetime

from sqlalchemy import BigInteger, Index, UniqueConstraint, column, false
from sqlalchemy.orm import Mapped, mapped_column

from db.schema.base import NUMBERS_NOT_REUSED, Document, Table, now


class Instance(Table):
    """One stored object. It refers to no other row, so that receiving it takes a single insert.

    `fresh` lasts until its series has been split into volumes with this object in it.
    `cut_off_at` is when a transfer that brought it, and then broke off, stored its last object.
    """

    __tablename__ = "instances"
    __table_args__ = (
        Index(None, "patient_id", "series_uid"),
        Index(None, "fresh", "patient_id", "received_at"),
        # For retention. Fresh rows are left out, so that receiving does not pay for it.
        Index(None, "fresh", "path", sqlite_where=column("fresh") == false()),
    )

    sop_instance_uid: Mapped[str] = mapped_column(unique=True)
    patient_id: Mapped[str]
    series_uid: Mapped[str]
    sender: Mapped[str]
    received_at: Mapped[datetime]
    fresh: Mapped[bool]
    cut_off_at: Mapped[datetime | None]
    path: Mapped[str]
    size_bytes: Mapped[int] = mapped_column(BigInteger)
    header_json: Mapped[str]


class InstanceTally(Table):
    """One row, kept true by triggers, since counting millions of instances takes seconds."""

    __tablename__ = "instance_tally"

    total: Mapped[int] = mapped_column(BigInteger)


class QuarantinedInstance(Table):
    """An object that came under a stored object's UID with other content."""

    __tablename__ = "quarantine"
    __table_args__ = (UniqueConstraint("sop_instance_uid", "sha256"),)

    sop_instance_uid: Mapped[str]
    sha256: Mapped[str]
    sender: Mapped[str]
    received_at: Mapped[datetime] = mapped_column(default=now)
    path: Mapped[str]


class StoredVolume(Table):
    """One stack of a series. Its slices lie apart from the rest, since matching does not need them."""

    __tablename__ = "volumes"
    __table_args__ = (UniqueConstraint("patient_id", "series_uid", "key"), NUMBERS_NOT_REUSED)

    patient_id: Mapped[str]
    series_uid: Mapped[str] = mapped_column(index=True)
    key: Mapped[str]
    stack: Mapped[Document]
    slices: Mapped[list[Document]] = mapped_column(deferred=True)
    slice_count: Mapped[int]
    slices_sha256: Mapped[str]
    senders: Mapped[list[str]]
    last_received_at: Mapped[datetime] = mapped_column(index=True)
    quarantined: Mapped[bool]
    cut_off: Mapped[bool] = mapped_column(default=False)
    assigned_role: Mapped[str | None]


class MatchRequest(Table):
    """A time at which a patient must be matched again though nothing has arrived."""

    __tablename__ = "match_requests"

    patient_id: Mapped[str] = mapped_column(unique=True)
    due_at: Mapped[datetime] = mapped_column(index=True)
