"""Writes results as DICOM. Each call makes new UIDs, and `clinical=False` labels what it writes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from conversion.dicom.stack import Stack
from conversion.export.classic import write_classic
from conversion.export.enhanced import write_enhanced
from conversion.export.identity import MAP_IDENTITIES
from conversion.export.series import comments, new_series, spatial_attributes
from conversion.provenance import Provenance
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
    return write_classic(series, volume, quantity, folder, kvp=sources[0].info.kvp)
