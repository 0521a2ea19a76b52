"""Has a PACS send a series to this node."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pynetdicom import build_context
from sqlalchemy import func, select

from conversion.export.files import item
from db.schema.base import now
from db.schema.images import Instance
from node.fetch.query import STUDY_ROOT_FIND, Series
from node.home import Home
from node.network.transport import UNCOMPRESSED
from node.receive.cut_off import mark_cut_off
from node.send.errors import TransientError
from node.send.link import Link, connect
from node.settings import DicomSettings
from node.site.destinations import find_archive

STUDY_ROOT_MOVE = "1.2.840.10008.5.1.4.1.2.2.2"
_UNKNOWN_DESTINATION = 0xA801


@contextmanager
def open_archive(home: Home, settings: DicomSettings, name: str, stopping: threading.Event) -> Iterator[Link]:
    with home.reading() as session:
        endpoint = find_archive(session, name)
    contexts = [build_context(model, list(UNCOMPRESSED)) for model in (STUDY_ROOT_FIND, STUDY_ROOT_MOVE)]
    with connect(settings, endpoint, contexts, stopping) as link:
        yield link


def stored_count(home: Home, series: Series) -> int:
    query = select(func.count(Instance.id)).where(
        Instance.patient_id == series.study.patient.id, Instance.series_uid == series.uid
    )
    with home.reading() as session:
        return session.scalars(query).one()


def is_stored(home: Home, series: Series) -> bool:
    """Whether the node is known to have all that the PACS has."""
    return series.instance_count is not None and stored_count(home, series) >= series.instance_count


def move_series(home: Home, link: Link, series: Series) -> str | None:
    """Returns what went wrong with this series, if anything did. A lost connection is raised."""
    link.require(STUDY_ROOT_MOVE)
    has_failed = True
    try:
        has_failed = bool(problem := _move(home, link, series))
        return problem
    finally:
        if has_failed and not is_stored(home, series):
            mark_cut_off(home, now(), patient_id=series.study.patient.id, series_uid=series.uid)


def _move(home: Home, link: Link, series: Series) -> str | None:
    association, own_title = link.association, link.association.requestor.ae_title
    keys = item(QueryRetrieveLevel="SERIES", StudyInstanceUID=series.study.uid, SeriesInstanceUID=series.uid)
    # A PACS need not report its progress, and may first have to bring the series from slow storage.
    association.dimse_timeout = home.settings.fetch.timeout_s
    *_, (last, _) = association.send_c_move(keys, own_title, STUDY_ROOT_MOVE)
    if (status := last.get("Status")) is None:
        raise TransientError("It stopped answering during a C-MOVE")
    if status == _UNKNOWN_DESTINATION:
        return f"It does not know {own_title}. Enter this node's address there"
    if status != 0:
        return (
            f"It answered a C-MOVE with {status:04X}. It must know this node's address, "
            "and be registered with `rhonode source add`"
        )
    if (count := stored_count(home, series)) < (series.instance_count or 1):
        return f"It reported success, but only {count} images are here. Check its address for {own_title}"
    return None
