"""Fetches the series that a person asks for, with or without a running node."""

import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date
from itertools import combinations

from conversion.errors import InputError
from conversion.progress import Progress
from node.audit import Signature, audit
from node.fetch.query import Series, Study, find_series, id_key
from node.fetch.retrieve import is_stored, move_series, open_archive, stored_count
from node.home import Home
from node.lock import is_running, sole_use
from node.receive.receiver import Receiver
from node.records import Record
from node.send.errors import PermanentError, TransientError
from node.send.link import Link


@dataclass(frozen=True, kw_only=True)
class Wish:
    """No `series_uids` means all series."""

    patient_id: str
    modalities: Collection[str]
    since: date | None = None
    series_uids: Collection[str] = ()

    def may_lie_in(self, study: Study) -> bool:
        return not (self.since and study.day and study.day < self.since)


def search(home: Home, archive: str, wish: Wish) -> list[Series]:
    id_key(wish.patient_id)
    with _asking(home, archive) as link:
        found = find_series(link, wish.patient_id, wish.modalities, wish.may_lie_in)
    if absent := set(wish.series_uids) - {series.uid for series in found}:
        raise InputError(f"{archive} has no such series of this patient: {', '.join(absent)}. See --list.")
    return [series for series in found if not wish.series_uids or series.uid in wish.series_uids]


def fetch(
    home: Home, archive: str, found: Sequence[Series], signature: Signature, progress: Progress
) -> None:
    if not found:
        raise InputError(f"{archive} has no such series under exactly this patient ID. Check the ID.")
    for one, other in combinations({series.study.patient for series in found}, 2):
        if difference := one.difference(other):
            raise InputError(
                f"{archive} has two patients under this ID: the {difference} differs. "
                "See them with --list, and choose with --series."
            )
    lacking = [series for series in found if not is_stored(home, series)]
    with home.session() as session:
        audit(session, signature, "fetch", f"destination {archive}", series=[one.uid for one in found])
    problems = []
    with _receiving(home), _asking(home, archive) as link:
        for index, series in enumerate(lacking):
            progress("fetching", index / len(lacking))
            if problem := move_series(home, link, series):
                problems.append(f"The series {series.uid}: {problem}.")
    if problems:
        raise InputError(f"{len(problems)} of {len(found)} series did not arrive whole. {problems[0]}")


def describe_series(home: Home, series: Series) -> Record:
    patient = series.study.patient
    return {
        "patient_name": patient.name,
        "birth_date": patient.birth_date,
        "issuer": patient.issuer,
        "study_date": series.study.day,
        "modality": series.modality,
        "description": series.description,
        "images": series.instance_count,
        "stored": stored_count(home, series),
        "series_uid": series.uid,
    }


@contextmanager
def _asking(home: Home, archive: str) -> Iterator[Link]:
    try:
        with open_archive(home, home.settings.dicom, archive, threading.Event()) as link:
            yield link
    except (TransientError, PermanentError) as error:
        raise InputError(f"{error}. Check that {archive} lets this node query and retrieve.") from error


@contextmanager
def _receiving(home: Home) -> Iterator[None]:
    if is_running(home):
        yield
    else:
        with sole_use(home), closing(Receiver(home, home.settings.dicom)):
            yield
