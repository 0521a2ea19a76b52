"""Looks in a rule's PACS for the MR or CT that a case is waiting for."""

import logging
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import date

from sqlalchemy import select

from conversion.dicom.series import Patient
from conversion.errors import InputError
from db.schema.base import now
from db.schema.cases import Case
from db.states import CaseState
from node.alerts import AlertKind, raise_alert
from node.fetch.query import Series, Study, find_series
from node.fetch.retrieve import is_stored, move_series, open_archive, stored_count
from node.home import Home
from node.matching.candidates import is_anchor_role
from node.matching.cases import model_roles, selection_of
from node.matching.matcher import IS_MATCHED
from node.matching.plan import plan_case
from node.matching.rule import Rule, fits
from node.matching.volumes import patient_volumes
from node.send.errors import PermanentError, TransientError
from node.send.link import Link
from node.settings import DicomSettings

log = logging.getLogger(__name__)

# A series with an object that the node will never take is not sent across without end.
_MOVES_PER_SERIES = 3
_WAITING = select(Case.id, IS_MATCHED).where(
    Case.state == CaseState.WAITING, Case.rule["fetch_from"].as_string() != ""
)


@dataclass(frozen=True, kw_only=True)
class _Need:
    rule: Rule
    patient: Patient
    day: date | None
    modality: str

    def may_lie_in(self, study: Study) -> bool:
        """A study's date is only that of its start, so matching has the last word on the window."""
        # Many archives do not return the issuer.
        patient = study.patient.model_copy(update={"issuer": study.patient.issuer or self.patient.issuer})
        days_apart = abs((study.day - self.day).days) if study.day and self.day else 0
        return not self.patient.difference(patient) and days_apart <= self.rule.window_days + 1


@dataclass
class _Search:
    """Only in memory: after a restart, each waiting case asks at once.

    Part of a series may end a case's wait, so the search goes on while any is `unfinished`.
    """

    need: _Need | None = None
    due_s: float = 0.0
    unfinished: set[str] = field(default_factory=set)
    moves: Counter[str] = field(default_factory=Counter)


class Fetcher:
    def __init__(self, home: Home, dicom: DicomSettings, stopping: threading.Event) -> None:
        self._home, self._dicom, self._stopping = home, dicom, stopping
        self._searches: dict[int, _Search] = {}

    def step(self) -> bool:
        """Search for one case, if one is due."""
        is_matched = dict(self._home.database.rows(_WAITING))
        going_on = {key: one for key, one in self._searches.items() if key in is_matched or one.unfinished}
        self._searches = {case_id: _Search() for case_id in is_matched} | going_on
        for case_id, search in self._searches.items():
            if is_matched.get(case_id, True) and search.due_s <= time.monotonic():
                try:
                    if not search.unfinished:
                        search.need = self._need(case_id)
                    if need := search.need:
                        self._report(case_id, need, self._fetch(case_id, need, search))
                finally:
                    search.due_s = time.monotonic() + self._home.settings.fetch.every_s
                return True
        return False

    def _need(self, case_id: int) -> _Need | None:
        """Only the partner is fetched. The case's own acquisition comes from where its first series did."""
        models = model_roles(self._home)
        with self._home.reading() as session:
            case = session.get_one(Case, case_id)
            selection = selection_of(case, patient_volumes(session, case.patient_id))
        rule, plan = selection.rule, plan_case(selection, models, now=now())
        partners = [role for role in plan.missing if not is_anchor_role(role, rule.product)]
        if not partners:
            return None
        info = selection.anchor_volumes(models[rule.model])[0].stack.info
        day = info.acquired_at.date() if info.acquired_at else None
        return _Need(rule=rule, patient=info.patient, day=day, modality="MR" if partners[0].is_mr else "CT")

    def _fetch(self, case_id: int, need: _Need, search: _Search) -> str | None:
        """Every candidate is fetched, so that a repeat scan holds the case as it would if it were sent."""
        problem = None
        try:
            with open_archive(self._home, self._dicom, need.rule.fetch_from, self._stopping) as link:
                found = find_series(link, need.patient.id, [need.modality], need.may_lie_in)
                search.unfinished.clear()
                for series in found:
                    if (
                        (not series.description or fits(need.rule.partner_description, series.description))
                        and search.moves[series.uid] < _MOVES_PER_SERIES
                        and not is_stored(self._home, series)
                    ):
                        log.info("Case %d: fetching a series from %r.", case_id, need.rule.fetch_from)
                        problem = self._move(link, series, search) or problem
        except (TransientError, PermanentError, InputError) as error:
            return str(error).rstrip(".")
        return problem

    def _move(self, link: Link, series: Series, search: _Search) -> str | None:
        search.unfinished.add(series.uid)
        problem = move_series(self._home, link, series)
        if problem is None:
            search.moves[series.uid] = _MOVES_PER_SERIES
        elif stored_count(self._home, series):
            search.moves[series.uid] += 1
        if search.moves[series.uid] in (0, _MOVES_PER_SERIES):
            search.unfinished.remove(series.uid)
        return problem

    def _report(self, case_id: int, need: _Need, problem: str | None) -> None:
        if problem and not self._stopping.is_set():
            with self._home.session() as session:
                message = f"Fetching from {need.rule.fetch_from} failed. {problem}."
                raise_alert(session, AlertKind.DESTINATION, message, session.get_one(Case, case_id))
