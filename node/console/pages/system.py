"""Whether all is well, for people and for their monitoring systems."""

from importlib.metadata import version

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST

from node.console.users import list_users
from node.console.visit import Looking
from node.monitoring.doctor import examine
from node.monitoring.figures import measure_node
from node.monitoring.health import failing_parts
from node.monitoring.metrics import metrics_text

router = APIRouter()


@router.get("/system")
def system(visit: Looking) -> Response:
    home = visit.home
    return visit.page(
        "system.html",
        findings=examine(home),
        figures=measure_node(home),
        users=list_users(home),
        version=version("rhonode"),
    )


@router.get("/health")
def health(request: Request) -> Response:
    failing = failing_parts(request.app.state.home)
    return JSONResponse(
        {"status": "failing" if failing else "ok", "failing": failing}, 503 if failing else 200
    )


@router.get("/metrics")
def metrics(request: Request) -> Response:
    return Response(metrics_text(request.app.state.home), media_type=CONTENT_TYPE_LATEST)
