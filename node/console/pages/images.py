"""What the viewer fetches, and the report."""

from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from conversion.errors import InputError
from node.cases.views import result_folder
from node.console.viewer.terms import Orientation
from node.console.visit import Looking, Visit
from node.pipeline.summary import REPORT_PDF, SUMMARY_FILE

# SimpleITK and matplotlib take a second to import, so the viewer's modules wait for the first case.
router = APIRouter()


@router.get("/cases/{case_id}/results/{version}/report.pdf")
def report(visit: Looking, case_id: int, version: int) -> Response:
    return FileResponse(
        _stored_folder(visit, case_id, version, holding=REPORT_PDF) / REPORT_PDF,
        filename=f"case-{case_id}-version-{version}.pdf",
        content_disposition_type="inline",
    )


@router.get("/cases/{case_id}/results/{version}/layers")
def layers(visit: Looking, case_id: int, version: int) -> dict[str, object]:
    from node.console.viewer.layers import describe_layers

    return describe_layers(_stored_folder(visit, case_id, version))


@router.get("/cases/{case_id}/results/{version}/layers/{layer}/{orientation}/{index}")
def plane(
    visit: Looking, case_id: int, version: int, layer: str, orientation: Orientation, index: int
) -> Response:
    from node.console.viewer.pixels import plane_pixels

    pixels = plane_pixels(_stored_folder(visit, case_id, version), layer, orientation, index)
    return Response(pixels.astype("<i2").tobytes(), media_type="application/octet-stream")


@router.get("/volumes/{number}/preview.png")
def preview(visit: Looking, number: int) -> Response:
    from node.console.viewer.preview import preview_png

    return Response(preview_png(visit.home, number), media_type="image/png")


def _stored_folder(visit: Visit, case_id: int, version: int, *, holding: str = SUMMARY_FILE) -> Path:
    """Retention removes all of a result but its report."""
    folder = result_folder(visit.home, case_id, version)
    if not (folder / holding).is_file():
        raise InputError(f"The files of case {case_id} are no longer stored.")
    return folder
