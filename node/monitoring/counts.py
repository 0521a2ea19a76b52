"""Counts of what the node holds, quick enough for every page and for `status`."""

from sqlalchemy import func, select

from db.schema.cases import Case
from db.schema.images import InstanceTally
from db.schema.records import Alert
from db.states import CaseState
from node.alerts import AlertKind
from node.home import Home


def count_instances(home: Home) -> int:
    with home.reading() as session:
        return session.scalars(select(InstanceTally.total)).one()


def count_cases(home: Home) -> dict[CaseState, int]:
    with home.reading() as session:
        counts = dict(session.execute(select(Case.state, func.count()).group_by(Case.state)).all())
    return {state: counts.get(state, 0) for state in CaseState}


def count_open_alerts(home: Home) -> dict[str, int]:
    query = select(Alert.kind, func.count()).where(Alert.acknowledged_at.is_(None)).group_by(Alert.kind)
    with home.reading() as session:
        return dict.fromkeys(map(str, AlertKind), 0) | dict(session.execute(query).all())
