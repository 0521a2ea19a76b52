"""Matches each patient once their scans have stopped arriving."""

import logging
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, exists, func, select
from sqlalchemy.exc import OperationalError

from conversion.errors import InputError
from db.schema.base import now
from db.schema.cases import Case
from db.schema.images import Instance, MatchRequest
from node.alerts import AlertKind, raise_alert
from node.home import Home
from node.matching.cases import match_patient
from node.matching.volumes import save_split, split_fresh_series

log = logging.getLogger(__name__)

_PAUSE_AFTER_FAULT = timedelta(seconds=30)

IS_MATCHED: ColumnElement[bool] = ~exists().where(
    Instance.fresh.is_(True), Instance.patient_id == Case.patient_id
)
"""True of a case unless its patient has slices that matching has not seen, and that may change it."""


class Matcher:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._quiet = timedelta(seconds=home.settings.matching.quiet_s)
        self._paused_until: dict[str, datetime] = {}

    def step(self) -> bool:
        """Match one patient, if one is due."""
        self._paused_until = {key: until for key, until in self._paused_until.items() if until > now()}
        patient_id = next((one for one in self._due_patients() if one not in self._paused_until), None)
        if patient_id is None:
            return False
        try:
            split = split_fresh_series(self._home, patient_id)
            with self._home.session() as session:
                save_split(session, split)
                match_patient(self._home, session, patient_id)
        except OperationalError:
            raise
        except Exception as error:
            # One patient's odd series must not keep the others waiting.
            log.exception("Matching a patient failed.")
            self._paused_until[patient_id] = now() + _PAUSE_AFTER_FAULT
            cause = str(error) if isinstance(error, InputError) else f"{error!r}. See the node's log."
            with self._home.session() as session:
                raise_alert(session, AlertKind.FAILED, f"Patient {patient_id!r} cannot be matched: {cause}")
        return True

    def _due_patients(self) -> list[str]:
        """The whole patient must be quiet: a series still arriving may repeat one that is complete."""
        arrivals = select(Instance.patient_id, func.max(Instance.received_at)).filter_by(fresh=True)
        requests = select(MatchRequest.patient_id).where(MatchRequest.due_at <= now())
        with self._home.reading() as session:
            latest = dict(session.execute(arrivals.group_by(Instance.patient_id)).all())
            requested = [one for one in session.scalars(requests) if one not in latest]
        return [
            *(one for one in sorted(latest, key=latest.__getitem__) if latest[one] + self._quiet <= now()),
            *requested,
        ]
