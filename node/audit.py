"""The audit trail: who did what, and why."""

import getpass
import os
from dataclasses import dataclass
from typing import Self

from sqlalchemy import select
from sqlalchemy.orm import Session

from conversion.errors import InputError
from db.schema.records import AuditEntry
from node.home import Home
from node.records import Record, timestamp


@dataclass(frozen=True)
class Signature:
    """Who acts, and why."""

    by: str
    reason: str = ""

    def __post_init__(self) -> None:
        if not self.by.strip():
            raise InputError("The name is empty. Give --by the name of whoever takes this decision.")

    @classmethod
    def of_login(cls, reason: str = "") -> Self:
        """Signed by the operating system's user."""
        try:
            return cls(getpass.getuser(), reason)
        except (KeyError, OSError):
            # A container often runs under a number that has no name.
            return cls(f"uid {os.getuid()}", reason)

    def require_reason(self) -> None:
        if not self.reason.strip():
            raise InputError("The reason is empty. Give --reason the grounds for this decision.")


def audit(session: Session, signature: Signature, action: str, subject: str, **details: object) -> None:
    """Record an action in the transaction that carries it out."""
    session.add(
        AuditEntry(
            actor=signature.by, action=action, subject=subject, reason=signature.reason, details=details
        )
    )


def list_audit(
    home: Home, *, subject: str | None = None, before_id: int | None = None, limit: int | None = None
) -> list[Record]:
    """Newest first. A subject is written like `case 7` or `rule pelvis`."""
    query = select(AuditEntry).order_by(AuditEntry.id.desc()).limit(limit)
    if subject is not None:
        query = query.where(AuditEntry.subject == subject)
    if before_id is not None:
        query = query.where(AuditEntry.id < before_id)
    with home.reading() as session:
        return [
            {
                "id": entry.id,
                "at": timestamp(entry.at),
                "by": entry.actor,
                "action": entry.action,
                "subject": entry.subject,
                "reason": entry.reason,
                "details": entry.details,
            }
            for entry in session.scalars(query)
        ]
