"""Counts of what the node holds and has to do. None of them tells of a patient."""

import shutil
from dataclasses import dataclass
from datetime import datetime
from typing import cast

from sqlalchemy import func, select

from db.schema.cases import Case, StoredResult
from db.schema.images import Instance
from db.schema.records import Alert
from db.states import CaseState
from node.alerts import AlertKind
from node.home import Home
from node.site.destinations import list_destinations

UNFINISHED = [state for state in CaseState if state not in (CaseState.DELIVERED, CaseState.REJECTED)]


@dataclass(frozen=True, kw_only=True)
class Figures:
    """`oldest` is when the longest-standing case entered each unfinished state that has one."""

    instances: int
    last_received_at: datetime | None
    results: int
    cases: dict[CaseState, int]
    oldest: dict[CaseState, datetime]
    open_alerts: dict[str, int]
    queued: dict[str, int]
    free_disk_bytes: int


def count_cases(home: Home) -> dict[CaseState, int]:
    with home.reading() as session:
        counts = dict(session.execute(select(Case.state, func.count()).group_by(Case.state)).all())
    return {state: counts.get(state, 0) for state in CaseState}


def count_open_alerts(home: Home) -> dict[str, int]:
    query = select(Alert.kind, func.count()).where(Alert.acknowledged_at.is_(None)).group_by(Alert.kind)
    with home.reading() as session:
        return dict.fromkeys(map(str, AlertKind), 0) | dict(session.execute(query).all())


def free_disk_bytes(home: Home) -> int:
    return shutil.disk_usage(home.folder).free


def measure_node(home: Home) -> Figures:
    oldest = select(Case.state, func.min(Case.state_since)).where(Case.state.in_(UNFINISHED))
    with home.reading() as session:
        return Figures(
            instances=session.scalar(select(func.count()).select_from(Instance)) or 0,
            last_received_at=session.scalar(
                select(Instance.received_at).order_by(Instance.id.desc()).limit(1)
            ),
            results=session.scalar(select(func.count()).select_from(StoredResult)) or 0,
            cases=count_cases(home),
            oldest=dict(session.execute(oldest.group_by(Case.state)).all()),
            open_alerts=count_open_alerts(home),
            queued={str(one["name"]): cast(int, one["queued"]) for one in list_destinations(home)},
            free_disk_bytes=free_disk_bytes(home),
        )
