"""The worklist, a case, and the decisions on it."""

from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Query, Request, Response

from conversion.errors import InputError
from db.states import CaseState
from node.cases.decisions import choose_series, reject_case, release_case, rerun_case, retry_case
from node.cases.views import describe_case, list_cases, result_folder
from node.console.range_charts import range_charts
from node.console.viewer.stored import stored_summary
from node.console.visit import PAGE_LENGTH, Looking, PhysicistForm, Text
from node.monitoring.counts import count_cases

router = APIRouter()


@router.get("/")
def worklist(
    visit: Looking,
    state: CaseState | None = None,
    search: str = "",
    before: Annotated[int | None, Query(ge=1, lt=2**63)] = None,
) -> Response:
    search = search.strip()
    cases = list_cases(visit.home, state=state, search=search, before_id=before, limit=PAGE_LENGTH + 1)
    return visit.page(
        "worklist.html",
        cases=cases[:PAGE_LENGTH],
        has_older=len(cases) > PAGE_LENGTH,
        has_newer=before is not None,
        counts=count_cases(visit.home),
        state=state,
        search=search,
    )


@router.get("/cases/{case_id}")
def case_page(visit: Looking, case_id: int, version: Annotated[int | None, Query(ge=0)] = None) -> Response:
    """The page refreshes itself with its own `version`, so nobody releases a result unseen."""
    case = describe_case(visit.home, case_id)
    newest = len(case["results"])
    version = newest if version is None else version
    summary = stored_summary(result_folder(visit.home, case_id, version)) if version else None
    return visit.page(
        "case.html",
        case=case,
        version=version,
        newest=newest,
        result=case["results"][version - 1] if version else None,
        summary=summary,
        range_charts=range_charts(summary.range_map) if summary and summary.range_map else [],
        rivals=_rivals(case["series"]) if case["state"] is CaseState.HELD else {},
    )


@router.post("/cases/{case_id}/release")
def release(
    visit: PhysicistForm, case_id: int, version: Annotated[int, Form()], reason: Text = ""
) -> Response:
    release_case(visit.home, case_id, visit.signature(reason), version=version)
    return visit.go_to(f"/cases/{case_id}", f"Released case {case_id}.")


@router.post("/cases/{case_id}/reject")
def reject(visit: PhysicistForm, case_id: int, reason: Text = "") -> Response:
    reject_case(visit.home, case_id, visit.signature(reason))
    return visit.go_to(f"/cases/{case_id}", f"Rejected case {case_id}.")


@router.post("/cases/{case_id}/retry")
def retry(visit: PhysicistForm, case_id: int) -> Response:
    retry_case(visit.home, case_id, visit.signature())
    return visit.go_to(f"/cases/{case_id}", f"Case {case_id} will be tried again.")


@router.post("/cases/{case_id}/rerun")
def rerun(visit: PhysicistForm, case_id: int, reason: Text = "") -> Response:
    rerun_case(visit.home, case_id, visit.signature(reason))
    return visit.go_to(f"/cases/{case_id}", f"Case {case_id} will be run again.")


async def _chosen_volumes(request: Request) -> list[str]:
    """Each role has its own group of radio buttons."""
    return [str(number) for name, number in (await request.form()).items() if name.startswith("volume-")]


@router.post("/cases/{case_id}/choose")
def choose(
    visit: PhysicistForm,
    case_id: int,
    volumes: Annotated[list[str], Depends(_chosen_volumes)],
    reason: Text = "",
) -> Response:
    if not volumes:
        raise InputError("No series is chosen. Pick one for each role.")
    choose_series(visit.home, case_id, volumes, visit.signature(reason))
    return visit.go_to(f"/cases/{case_id}", "Your choice is recorded.")


def _rivals(series: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    """The volumes of each role that has several candidates."""
    candidates = [one for one in series if one["candidate"]]
    counts = Counter(one["role"] for one in candidates)
    return {
        role: [one for one in candidates if one["role"] == role]
        for role, count in counts.items()
        if count > 1
    }
