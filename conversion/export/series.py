"""What every object of ours says: whose it is, which device made it, and from what."""

from collections.abc import Sequence
from datetime import datetime

from highdicom.sr import CodedConcept
from pydicom import Dataset

from conversion.dicom.series import OWN_MANUFACTURER
from conversion.dicom.stack import Stack
from conversion.export.files import item, new_uid
from conversion.export.identity import NOT_CLINICAL, Identity
from conversion.export.study import frame_uid, study_attributes, study_uid
from conversion.provenance import Provenance

_SHORT_TEXT_BYTES = 1024
_LONG_TEXT_BYTES = 10240


def new_series(
    identity: Identity, *, sources: Sequence[Stack], provenance: Provenance, clinical: bool
) -> Dataset:
    """A new series in the first source's study."""
    now = datetime.now()
    dataset = study_attributes(sources[0])
    dataset.SeriesInstanceUID = new_uid()
    dataset.SeriesNumber = identity.series_number
    dataset.SeriesDescription = identity.description(clinical=clinical)
    dataset.SeriesDate = dataset.ContentDate = dataset.InstanceCreationDate = f"{now:%Y%m%d}"
    dataset.SeriesTime = dataset.ContentTime = dataset.InstanceCreationTime = f"{now:%H%M%S}"
    dataset.Manufacturer = OWN_MANUFACTURER
    dataset.ManufacturerModelName = dataset.StationName = dataset.DeviceSerialNumber = identity.device
    dataset.SoftwareVersions = provenance.software_version
    dataset.ContributingEquipmentSequence = [
        item(
            PurposeOfReferenceCodeSequence=[CodedConcept("109102", "DCM", "Processing Equipment")],
            Manufacturer=OWN_MANUFACTURER,
            SoftwareVersions=provenance.software_version,
            ContributionDescription=describe(provenance),
        )
    ]
    return dataset


def spatial_attributes(sources: Sequence[Stack]) -> Dataset:
    """The first source's frame of reference, and the series of all sources."""
    studies = {source.info.series_uid: study_uid(source) for source in sources}
    return item(
        FrameOfReferenceUID=frame_uid(sources[0]),
        PositionReferenceIndicator="",
        RelatedSeriesSequence=[
            item(StudyInstanceUID=study, SeriesInstanceUID=series, PurposeOfReferenceCodeSequence=[])
            for series, study in studies.items()
        ],
    )


def describe(provenance: Provenance) -> str:
    calibration = f", calibration {provenance.calibration}" if provenance.calibration else ""
    model = f"model {provenance.model_name} (SHA-256 {provenance.model_hash})"
    return _cut(f"{OWN_MANUFACTURER} {provenance.software_version}, {model}{calibration}", _SHORT_TEXT_BYTES)


def comments(provenance: Provenance, *, clinical: bool) -> str:
    label = () if clinical else (f"{NOT_CLINICAL}.",)
    return _cut(" ".join((*label, f"{describe(provenance)}.", *provenance.notes)), _LONG_TEXT_BYTES)


def _cut(text: str, byte_count: int) -> str:
    return text.encode()[:byte_count].decode(errors="ignore")
