"""Models and calibrations, their approval, and the scanner's constancy."""

from fastapi import APIRouter, Response

from node.commissioning.calibrations import approve_calibration, describe_calibration, list_calibrations
from node.commissioning.models import approve_model, describe_model, list_models
from node.console.trend_charts import trend_charts
from node.console.visit import Looking, PhysicistForm, Text
from node.constancy.trend import list_constancy

router = APIRouter()
_SCANS_SHOWN = 400


@router.get("/commissioning")
def commissioning(visit: Looking) -> Response:
    return visit.page(
        "commissioning.html", models=list_models(visit.home), calibrations=list_calibrations(visit.home)
    )


@router.get("/models/{name}")
def model_page(visit: Looking, name: str) -> Response:
    return visit.page("model.html", model=describe_model(visit.home, name))


@router.post("/models/{name}/approve")
def model_approval(visit: PhysicistForm, name: str, reason: Text = "") -> Response:
    approve_model(visit.home, name, visit.signature(reason))
    return visit.go_to(f"/models/{name}", f"Approved the model {name}.")


@router.get("/calibrations/{name}")
def calibration_page(visit: Looking, name: str) -> Response:
    from conversion.calibration.summary import summarise

    found, standing = describe_calibration(visit.home, name)
    return visit.page("calibration.html", calibration=standing, summary=summarise(found))


@router.post("/calibrations/{name}/approve")
def calibration_approval(visit: PhysicistForm, name: str, reason: Text = "") -> Response:
    approve_calibration(visit.home, name, visit.signature(reason))
    return visit.go_to(f"/calibrations/{name}", f"Approved the calibration {name}.")


@router.get("/constancy")
def constancy(visit: Looking) -> Response:
    scans = list_constancy(visit.home, limit=_SCANS_SHOWN)
    return visit.page("constancy.html", scans=scans, charts=trend_charts(scans))
