"""Asks the running node to match patients again, now or later."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from db.schema.images import MatchRequest


def request_matching(session: Session, patient_ids: Iterable[str], due_at: datetime) -> None:
    for patient_id in set(patient_ids):
        request = session.scalar(select(MatchRequest).where(MatchRequest.patient_id == patient_id))
        if request is None:
            session.add(MatchRequest(patient_id=patient_id, due_at=due_at))
        else:
            request.due_at = min(request.due_at, due_at)
