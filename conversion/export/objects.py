"""Writes results as DICOM. Each call makes new UIDs, and `clinical=False` labels what it writes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from conversion.checks.check import Check
from conversion.dicom.stack import Stack
from conversion.export.classic import write_classic
from conversion.export.enhanced import write_enhanced
from conversion.export.files import write_dataset
from conversion.export.identity import (
    DEFORMABLE_REGISTRATION,
    MAP_IDENTITIES,
    PDF_REPORT,
    RIGID_REGISTRATION,
    STRUCTURED_REPORT,
)
from conversion.export.registration import deformable_attributes, rigid_attributes
from conversion.export.report import pdf_attributes, structured_report_attributes
from conversion.export.series import comments, new_series, spatial_attributes
from conversion.provenance import Provenance
from conversion.registration.transform import Registration
from conversion.terms import ExportFormat, Quantity
from conversion.volume import Volume


def write_map(
    volume: Volume,
    quantity: Quantity,
    folder: Path,
    *,
    format: ExportFormat,
    sources: Sequence[Stack],
    provenance: Provenance,
    clinical: bool,
) -> list[Path]:
    """Write int16 stored values into the patient, study and frame of the first source.

    The enhanced forms keep any grid. A classic series is resampled unless it is axial with square pixels.
    """
    if volume.voxels.dtype != np.int16:
        raise ValueError(f"a map holds int16 stored values, not {volume.voxels.dtype}")
    series = new_series(MAP_IDENTITIES[quantity], sources=sources, provenance=provenance, clinical=clinical)
    series.update(spatial_attributes(sources))
    series.ImageComments = comments(provenance, clinical=clinical)
    # Never guessed: a wrong position would mirror the beam angles.
    series.PatientPosition = sources[0].info.patient_position
    if format == ExportFormat.ENHANCED:
        return [write_enhanced(series, volume, quantity, folder)]
    return write_classic(series, volume, quantity, folder, kvp=provenance.imitated_kvp or sources[0].info.kvp)


def write_registration(
    registration: Registration,
    folder: Path,
    *,
    fixed: Stack,
    moving: Sequence[Stack],
    provenance: Provenance,
    clinical: bool,
) -> list[Path]:
    """Write the rigid part and, where there is a deformation, the whole. `moving` share one frame."""
    parts = {RIGID_REGISTRATION: rigid_attributes(registration.rigid, fixed, moving)}
    if registration.displacement is not None:
        parts[DEFORMABLE_REGISTRATION] = deformable_attributes(
            registration.rigid, registration.displacement, fixed, moving
        )
    paths = []
    for identity, dataset in parts.items():
        dataset.update(new_series(identity, sources=[fixed], provenance=provenance, clinical=clinical))
        dataset.update(spatial_attributes([fixed, *moving]))
        if registration.failure:
            dataset.SeriesDescription += " (FAILED)"
        # One result can have several registrations, so only the UID makes the name unique.
        paths.append(write_dataset(dataset, folder / f"registration-{dataset.SOPInstanceUID}.dcm"))
    return paths


def write_report(
    pdf: bytes,
    checks: Sequence[Check],
    verdict: str,
    folder: Path,
    *,
    sources: Sequence[Stack],
    provenance: Provenance,
    clinical: bool,
) -> list[Path]:
    """Write the Structured Report, then the Encapsulated PDF."""
    made_by = comments(provenance, clinical=clinical)
    documents = (
        ("report-sr.dcm", STRUCTURED_REPORT, structured_report_attributes(checks, verdict, made_by, sources)),
        (
            "report-pdf.dcm",
            PDF_REPORT,
            pdf_attributes(pdf, PDF_REPORT.description(clinical=clinical), sources),
        ),
    )
    paths = []
    for name, identity, dataset in documents:
        dataset.update(new_series(identity, sources=sources, provenance=provenance, clinical=clinical))
        # Documents have no General Series module to hold it.
        del dataset.Laterality
        paths.append(write_dataset(dataset, folder / name))
    return paths
