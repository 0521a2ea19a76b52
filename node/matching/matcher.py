"""Matches each patient once their scans have stopped arriving."""

import gc
import logging
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Executable, bindparam, exists, func, select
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

_REQUESTS = select(MatchRequest.patient_id).where(MatchRequest.due_at <= bindparam("now"))


def _arrivals() -> Executable:
    """Each patient with fresh instances, and when the last came.

    It hops through the index from patient to patient. GROUP BY would read every arriving slice at each turn.
    """
    first = select(func.min(Instance.patient_id).label("id")).filter_by(fresh=True)
    patients = first.cte(recursive=True)
    following = first.where(Instance.patient_id > patients.c.id).scalar_subquery()
    patients = patients.union_all(select(following).where(patients.c.id.is_not(None)))
    latest = (
        select(func.max(Instance.received_at)).filter_by(fresh=True, patient_id=patients.c.id).label("at")
    )
    return select(patients.c.id, latest).where(patients.c.id.is_not(None)).order_by(latest)


class Matcher:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._quiet = timedelta(seconds=home.settings.matching.quiet_s)
        self._arrivals = _arrivals()
        self._paused_until: dict[str, datetime] = {}

    def step(self) -> bool:
        """Match one patient, if one is due."""
        self._paused_until = {key: until for key, until in self._paused_until.items() if until > now()}
        patient_id = next((one for one in self._due_patients() if one not in self._paused_until), None)
        if patient_id is None:
            return False
        # Headers make no cycles, and searching thousands of them for garbage would stall every thread.
        gc.disable()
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
        finally:
            gc.enable()
        return True

    def _due_patients(self) -> list[str]:
        """The whole patient must be quiet: a series still arriving may repeat one that is complete."""
        moment = now()
        latest = dict(self._home.database.rows(self._arrivals))
        requested = [one for (one,) in self._home.database.rows(_REQUESTS, now=moment) if one not in latest]
        return [one for one, received_at in latest.items() if received_at + self._quiet <= moment] + requested
