"""What needs someone's attention."""

import logging
from enum import StrEnum

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from conversion.errors import InputError
from db.schema.base import now
from db.schema.cases import Case
from db.schema.records import Alert
from db.states import CaseState
from node.audit import Signature, audit
from node.home import Home
from node.records import Record, timestamp

log = logging.getLogger(__name__)


class AlertKind(StrEnum):
    HELD = "held"
    FAILED = "failed"
    OVERDUE = "overdue"
    SUPERSEDED = "superseded"
    IN_DOUBT = "in_doubt"
    QUARANTINE = "quarantine"
    DESTINATION = "destination"
    CONSTANCY = "constancy"
    DISK = "disk"
    RESTORED = "restored"


def raise_alert(session: Session, kind: AlertKind, message: str, case: Case | None = None) -> None:
    """An alert that is already open is not repeated."""
    fields = {"kind": kind, "message": message, "case_id": case.id if case else None}
    if session.scalar(select(Alert.id).filter_by(**fields, acknowledged_at=None).limit(1)):
        return
    session.add(Alert(**fields))
    # A message can quote a header, so it stays out of the log.
    log.warning("Alert: %s%s. See `rhonode alert list`.", kind, f" (case {case.id})" if case else "")


def alert_if_held(session: Session, case: Case) -> None:
    if case.state is CaseState.HELD:
        raise_alert(session, AlertKind.HELD, case.reason, case)


def list_alerts(home: Home, *, acknowledged_too: bool = False, case_id: int | None = None) -> list[Record]:
    query = select(Alert).order_by(Alert.id.desc())
    if not acknowledged_too:
        query = query.where(Alert.acknowledged_at.is_(None))
    if case_id is not None:
        query = query.where(Alert.case_id == case_id)
    with home.reading() as session:
        return [
            {
                "id": alert.id,
                "raised_at": timestamp(alert.raised_at),
                "kind": alert.kind,
                "case": alert.case_id,
                "message": alert.message,
                "acknowledged_at": timestamp(alert.acknowledged_at),
            }
            for alert in session.scalars(query)
        ]


def acknowledge_alert(home: Home, alert_id: int, signature: Signature) -> None:
    with home.session() as session:
        alert = session.get(Alert, alert_id)
        if alert is None or alert.acknowledged_at:
            raise InputError(f"There is no open alert {alert_id}. See `rhonode alert list`.")
        alert.acknowledged_at = now()
        audit(session, signature, "acknowledge", f"alert {alert_id}")


def withdraw_alerts(session: Session, messages: list[str]) -> None:
    _close(session, Alert.message.in_(messages))


def close_alerts(session: Session, case: Case) -> None:
    """Close the alerts that only said that this case needed someone, now that it has moved on."""
    kinds = (AlertKind.HELD, AlertKind.FAILED, AlertKind.OVERDUE)
    _close(session, Alert.case_id == case.id, Alert.kind.in_(kinds))


def _close(session: Session, *conditions: ColumnElement[bool]) -> None:
    for alert in session.scalars(select(Alert).filter_by(acknowledged_at=None).where(*conditions)).all():
        alert.acknowledged_at = now()
