"""Alerts and the audit trail."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from node.alerts import acknowledge_alert, list_alerts
from node.audit import list_audit
from node.console.visit import PAGE_LENGTH, Looking, PhysicistForm, Text

router = APIRouter()


@router.get("/alerts")
def alerts(visit: Looking) -> Response:
    return visit.page("alerts.html", alerts=list_alerts(visit.home))


@router.post("/alerts/{alert_id}/acknowledge")
def acknowledge(
    visit: PhysicistForm, alert_id: Annotated[int, Path(ge=1, lt=2**63)], reason: Text = ""
) -> Response:
    acknowledge_alert(visit.home, alert_id, visit.signature(reason))
    return visit.go_to("/alerts", f"Closed alert {alert_id}.")


@router.get("/audit")
def audit_trail(
    visit: Looking, subject: str = "", before: Annotated[int | None, Query(ge=1, lt=2**63)] = None
) -> Response:
    entries = list_audit(visit.home, subject=subject.strip() or None, before_id=before, limit=PAGE_LENGTH + 1)
    return visit.page(
        "audit.html",
        entries=entries[:PAGE_LENGTH],
        has_older=len(entries) > PAGE_LENGTH,
        has_newer=before is not None,
        subject=subject,
    )
