"""What the metrics and the console's System page show. None of it tells of a patient."""

from dataclasses import dataclass
from datetime import datetime
from typing import cast

from sqlalchemy import func, select

from db.schema.cases import Case, StoredResult
from db.schema.images import Instance
from db.states import UNFINISHED, CaseState
from node.home import Home
from node.monitoring.counts import count_cases, count_instances, count_open_alerts
from node.monitoring.health import free_disk_bytes
from node.site.destinations import list_destinations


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


def measure_node(home: Home) -> Figures:
    oldest = select(Case.state, func.min(Case.state_since)).where(Case.state.in_(UNFINISHED))
    with home.reading() as session:
        return Figures(
            instances=count_instances(home),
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
