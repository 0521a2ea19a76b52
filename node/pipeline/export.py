"""A result as DICOM files."""

from pathlib import Path

from conversion.export.objects import write_map, write_registration, write_report
from conversion.terms import ExportFormat, Quantity
from node.pipeline.result import Result, load_result
from node.terms import DestinationKind

# A planning system takes any CT series for something to plan on.
_PLANNING_QUANTITIES = (Quantity.DENSITY, Quantity.SPR, Quantity.SCT)


def export_result(
    result_folder: Path, folder: Path, *, format: ExportFormat, clinical: bool, kind: DestinationKind
) -> list[Path]:
    """The files of one delivery. Only a PACS gets the uncertainty and the report."""
    result = load_result(result_folder)
    summary, is_archive = result.summary, kind == DestinationKind.PACS
    paths = []
    for quantity in summary.quantities:
        if is_archive or quantity in _PLANNING_QUANTITIES:
            paths += export_map(result, quantity, folder, format=format, clinical=clinical)
    paths += export_registrations(result, folder, clinical=clinical)
    if is_archive:
        paths += write_report(
            result.report_pdf,
            summary.checks,
            summary.verdict,
            folder,
            sources=summary.sources,
            provenance=summary.provenance,
            clinical=clinical,
        )
    return paths


def export_map(
    result: Result, quantity: Quantity, folder: Path, *, format: ExportFormat, clinical: bool
) -> list[Path]:
    return write_map(
        result.maps[quantity],
        quantity,
        folder,
        format=format,
        sources=result.summary.sources,
        provenance=result.summary.provenance,
        clinical=clinical,
    )


def export_registrations(result: Result, folder: Path, *, clinical: bool) -> list[Path]:
    summary = result.summary
    if summary.ct_role is None:
        return []
    return [
        path
        for roles, registration in result.registrations.items()
        for path in write_registration(
            registration,
            folder,
            fixed=summary.stacks[summary.ct_role],
            moving=[summary.stacks[role] for role in roles],
            provenance=summary.provenance,
            clinical=clinical,
        )
    ]
