"""How the site has set the node up."""

from datetime import datetime

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from db.schema.base import Document, Table, now


class Source(Table):
    """`commit_port` is where it takes storage commitment reports, if not on its own association."""

    __tablename__ = "sources"
    __table_args__ = (UniqueConstraint("ae_title", "host"),)

    ae_title: Mapped[str]
    host: Mapped[str]
    commit_port: Mapped[int | None]


class Destination(Table):
    """A removed destination keeps its row, because past deliveries name it."""

    __tablename__ = "destinations"

    name: Mapped[str] = mapped_column(unique=True)
    kind: Mapped[str]
    format: Mapped[str]
    endpoint: Mapped[Document]
    removed: Mapped[bool] = mapped_column(default=False)


class StoredRule(Table):
    """It opens cases only for volumes that arrived after `applies_from`."""

    __tablename__ = "rules"

    name: Mapped[str] = mapped_column(unique=True)
    definition: Mapped[Document]
    applies_from: Mapped[datetime]


class StoredCalibration(Table):
    """A removed calibration keeps its row, for the results that used it."""

    __tablename__ = "calibrations"

    name: Mapped[str] = mapped_column(index=True)
    hash: Mapped[str]
    document_json: Mapped[str]
    removed: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=now)


class Approval(Table):
    """Approves content, not a name: a changed model or calibration has another hash."""

    __tablename__ = "approvals"

    hash: Mapped[str] = mapped_column(unique=True)
    approved_by: Mapped[str]
    approved_at: Mapped[datetime] = mapped_column(default=now)
