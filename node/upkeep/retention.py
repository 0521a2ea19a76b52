"""Removes images and maps that nothing needs any more. Cases, reports and the audit trail stay."""

import fcntl
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path

from sqlalchemy import delete, func, select, union_all
from sqlalchemy.orm import Session

from db.schema.base import now
from db.schema.cases import Case
from db.schema.constancy import ConstancyScan
from db.schema.images import Instance, QuarantinedInstance, StoredVolume
from db.schema.site import StoredRule
from db.states import ENDED
from node.audit import Signature, audit
from node.disk import open_lock
from node.home import Home
from node.pipeline.summary import REPORT_PDF

log = logging.getLogger(__name__)

_DAY = timedelta(days=1)
_EVERY = timedelta(hours=6)
_LOCK_FILE = "retention.lock"
_SIGNATURE = Signature("retention")


class Retention:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._due_at = now()
        self._patient_ids: list[str] = []

    def step(self) -> bool:
        """Begin a round when one is due, or do one patient of it."""
        if not self._patient_ids and now() < self._due_at:
            return False
        home = self._home
        with open_lock(home.folder / _LOCK_FILE) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            cutoff = _cutoff(home)
            if self._patient_ids:
                _remove_expired(home, self._patient_ids.pop(), cutoff)
            else:
                self._due_at = now() + _EVERY
                self._patient_ids = _patients_with_old_files(home, cutoff)
                _sweep(home, cutoff)
        return bool(self._patient_ids)


@contextmanager
def retention_paused(home: Home) -> Iterator[None]:
    with open_lock(home.folder / _LOCK_FILE) as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield


def _cutoff(home: Home) -> datetime:
    """A series without a case may yet be joined to one that comes within a rule's window."""
    with home.reading() as session:
        windows_days = [rule["window_days"] for rule in session.scalars(select(StoredRule.definition))]
    return now() - timedelta(days=max([home.settings.retention.keep_days, *windows_days]))


def _patients_with_old_files(home: Home, cutoff: datetime) -> list[str]:
    """A file lies in the folder of the day on which it first came, so these include all that have expired."""
    is_old = Instance.path < home.relative(home.day_folder(cutoff + _DAY))
    with home.reading() as session:
        return list(set(session.scalars(select(Instance.patient_id).filter_by(fresh=False).where(is_old))))


def _expired_series(session: Session, patient_id: str, cutoff: datetime) -> list[str]:
    """A patient with cases loses all series or none, so that no case is left with part of its inputs."""
    cases = session.scalars(select(Case).filter_by(patient_id=patient_id)).all()
    if (
        any(case.state not in ENDED or case.state_since >= cutoff for case in cases)
        or session.scalar(select(ConstancyScan.id).filter_by(patient_id=patient_id, pending=True).limit(1))
        or session.scalar(select(Instance.id).filter_by(patient_id=patient_id, fresh=True).limit(1))
    ):
        return []
    arrivals = select(Instance.series_uid, func.max(Instance.received_at)).filter_by(patient_id=patient_id)
    series = session.execute(arrivals.group_by(Instance.series_uid)).all()
    expired = [series_uid for series_uid, received_at in series if received_at < cutoff]
    return [] if cases and len(expired) < len(series) else expired


def _remove_expired(home: Home, patient_id: str, cutoff: datetime) -> None:
    """Outputs go first and images last, so that what a kill leaves undone is found in the next round."""
    with home.reading() as session:
        if not _expired_series(session, patient_id, cutoff):
            return
        cases = session.scalars(select(Case).filter_by(patient_id=patient_id)).all()
        outputs = [path for case in cases for path in _outputs(home, case)]
    for path in outputs:
        _remove(path)
    with home.session() as session:
        series_uids = _expired_series(session, patient_id, cutoff)
        names = [name for series_uid in series_uids for name in _forget(session, patient_id, series_uid)]
    for name in names:
        _remove(home.folder / name)
    log.info("Retention removed %d series.", len(series_uids))


def _outputs(home: Home, case: Case) -> Iterator[Path]:
    for result in case.results:
        yield from (path for path in (home.folder / result.folder).glob("*") if path.name != REPORT_PDF)
        yield from (home.delivery_folder(delivery.id) for delivery in result.deliveries)


def _forget(session: Session, patient_id: str, series_uid: str) -> list[str]:
    """Delete a series' rows, and return the files that they named."""
    in_series = {"patient_id": patient_id, "series_uid": series_uid}
    uids = select(Instance.sop_instance_uid).filter_by(**in_series)
    disputed = delete(QuarantinedInstance).where(QuarantinedInstance.sop_instance_uid.in_(uids))
    names = [
        *session.scalars(disputed.returning(QuarantinedInstance.path)),
        *session.scalars(delete(Instance).filter_by(**in_series).returning(Instance.path)),
    ]
    session.execute(delete(StoredVolume).filter_by(**in_series))
    audit(session, _SIGNATURE, "remove", f"series {series_uid}", files=len(names))
    return names


def _sweep(home: Home, cutoff: datetime) -> None:
    """Remove the files that no row names, such as those that a kill left unacknowledged.

    They are kept as long as any image, since it may be the database that has been lost.
    """
    first_kept = home.day_folder(cutoff - _DAY)
    for day in (day for day in home.instances_folder.glob("????-??-??") if day < first_kept):
        # "0" follows "/". Fresh rows and the others each have an index of their own.
        in_day = Instance.path.between(f"{home.relative(day)}/", f"{home.relative(day)}0")
        query = union_all(
            *(select(Instance.path).filter_by(fresh=is_fresh).where(in_day) for is_fresh in (True, False))
        )
        with home.reading() as session:
            named = set(session.scalars(query))
        for path in day.glob("*.dcm"):
            if home.relative(path) not in named:
                path.unlink()
        with suppress(OSError):
            day.rmdir()


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
