"""Cases as users see them."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from conversion.errors import InputError
from db.schema.cases import Case, StoredResult
from db.states import CaseState
from node.alerts import list_alerts
from node.audit import list_audit
from node.home import Home
from node.monitoring.counts import count_instances
from node.records import Record, timestamp

_MAX_SEARCH_WORDS = 8
_COLUMNS = (
    Case.id,
    Case.state,
    Case.reason,
    Case.patient_id,
    Case.patient_name,
    Case.product,
    Case.rule_name,
    Case.state_since,
    Case.stage,
    Case.stage_done,
)


def find_case(session: Session, case_id: int) -> Case:
    case = session.get(Case, case_id) if 0 < case_id < 2**63 else None
    if case is None:
        raise InputError(f"There is no case {case_id}. See `rhonode case list`.")
    return case


def list_cases(
    home: Home,
    *,
    state: CaseState | None = None,
    search: str = "",
    model: str = "",
    calibration: str = "",
    before_id: int | None = None,
    limit: int | None = None,
) -> list[Record]:
    """Newest first. The next page is the one before this page's last id, however many cases there are."""
    query = select(*_COLUMNS).order_by(Case.id.desc()).limit(limit)
    if state:
        query = query.where(Case.state == state)
    for word in search.replace(",", " ").replace("^", " ").split()[:_MAX_SEARCH_WORDS]:
        query = query.where(
            or_(*(one.icontains(word, autoescape=True) for one in (Case.patient_id, Case.patient_name)))
        )
    for column, name in ((StoredResult.model_name, model), (StoredResult.calibration_name, calibration)):
        if name:
            query = query.where(Case.id.in_(select(StoredResult.case_id).where(column == name)))
    if before_id is not None:
        query = query.where(Case.id < before_id)
    with home.reading() as session:
        return [_summary(row) for row in session.execute(query)]


def case_states(home: Home, states: Collection[CaseState]) -> list[Record]:
    """Oldest first."""
    query = select(Case.id, Case.state, Case.reason).where(Case.state.in_(states)).order_by(Case.id)
    return [row._asdict() for row in home.database.rows(query)]


def describe_case(home: Home, case_id: int) -> dict[str, Any]:
    """All that is known of one case. Its results are oldest first."""
    with home.reading() as session:
        case = find_case(session, case_id)
        return _summary(case) | {
            "series": case.explanations,
            "results": [_result(home, result) for result in case.results],
            "alerts": list_alerts(home, case_id=case_id),
            "history": list_audit(home, subject=f"case {case_id}"),
        }


def node_status(home: Home) -> dict[str, Any]:
    return {
        "instances": count_instances(home),
        "cases": case_states(home, list(CaseState)),
        "alerts": list_alerts(home),
    }


def result_folder(home: Home, case_id: int, version: int) -> Path:
    with home.reading() as session:
        results = find_case(session, case_id).results
        if not 1 <= version <= len(results):
            raise InputError(f"Case {case_id} has no version {version}.")
        return home.folder / results[version - 1].folder


def _summary(case: Any) -> Record:
    """Of a case, or of a row of `_COLUMNS`."""
    return {
        "id": case.id,
        "state": case.state,
        "patient_id": case.patient_id,
        "patient_name": case.patient_name,
        "product": case.product,
        "rule": case.rule_name,
        "since": timestamp(case.state_since),
        "stage": case.stage,
        "stage_done": case.stage_done,
        "reason": case.reason,
    }


def _result(home: Home, result: StoredResult) -> Record:
    return {
        "version": result.version,
        "created_at": timestamp(result.created_at),
        "folder": str(home.folder / result.folder),
        "model": result.model_name,
        "model_hash": result.model_hash,
        "calibration": result.calibration_name,
        "notes": result.notes,
        "checks": result.checks,
        "deliveries": [
            {
                "destination": delivery.destination.name,
                "state": delivery.state,
                "clinical": delivery.clinical,
                "files": delivery.file_count,
                "files_done": delivery.files_done,
                "delivered_at": timestamp(delivery.delivered_at),
                "reason": delivery.reason,
            }
            for delivery in result.deliveries
        ],
    }
