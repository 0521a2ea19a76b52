"""What people must be told, and what people did."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from db.schema.base import NUMBERS_NOT_REUSED, Document, Table, now


class Alert(Table):
    __tablename__ = "alerts"
    __table_args__ = NUMBERS_NOT_REUSED

    kind: Mapped[str]
    message: Mapped[str]
    case_id: Mapped[int | None] = mapped_column(ForeignKey("cases.id"), index=True)
    raised_at: Mapped[datetime] = mapped_column(default=now)
    announced_at: Mapped[datetime | None]
    acknowledged_at: Mapped[datetime | None] = mapped_column(index=True)


class AuditEntry(Table):
    """Triggers refuse to change or delete these rows."""

    __tablename__ = "audit"

    at: Mapped[datetime] = mapped_column(default=now)
    actor: Mapped[str]
    action: Mapped[str]
    subject: Mapped[str] = mapped_column(index=True)
    reason: Mapped[str]
    details: Mapped[Document]
