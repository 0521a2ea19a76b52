"""Which attributes say what about an image, in classic and in Enhanced objects."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from pydicom.datadict import keyword_dict

from conversion.dicom.recall import recalled
from conversion.dicom.series import OWN_MANUFACTURER, Patient, Scanner, SeriesInfo
from conversion.dicom.tags import Tags

_FUNCTIONAL_GROUP_KEYWORDS = (
    "UnassignedSharedConvertedAttributesSequence",
    "UnassignedPerFrameConvertedAttributesSequence",
    "PixelMeasuresSequence",
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "FrameContentSequence",
    "PixelValueTransformationSequence",
    "RealWorldValueMappingSequence",
    "CTImageFrameTypeSequence",
    "CTXRayDetailsSequence",
    "CTReconstructionSequence",
    "MultienergyCTCharacteristicsSequence",
    "MRImageFrameTypeSequence",
    "MREchoSequence",
    "MRTimingAndRelatedParametersSequence",
    "MRModifierSequence",
    "MRImagingModifierSequence",
    "MRDiffusionSequence",
)
_FUNCTIONAL_GROUPS = tuple(keyword_dict[keyword] for keyword in _FUNCTIONAL_GROUP_KEYWORDS)
_SIEMENS_FRAME = (0x0021, "SIEMENS MR SDI 02")
_PHILIPS_SERIES = (0x2005, "Philips MR Imaging DD 001")
_PHILIPS_FRAME = (0x2005, "Philips MR Imaging DD 005")
_SIEMENS_CORRECTIONS = {"DIS3D": 3, "DIS2D": 2, "ND": 0}
_PHILIPS_CORRECTIONS = {"3D": 3, "2D": 2, "NONE": 0}
# Older files separate the parts, as in 2011.07.08 and 10:30:00.
_DATE_TIME = re.compile(r"(\d{4})[-.]?(\d\d)[-.]?(\d\d)(\d\d)?:?(\d\d)?:?(\d\d)?")


def frame_tags(tags: Tags) -> Iterator[Tags]:
    """Each frame's attributes, laid flat as a classic image holds them."""
    shared = _flattened(tags, tags)
    for groups in tags.items("SharedFunctionalGroupsSequence"):
        shared = _flattened(shared, groups, groups)
    if "PerFrameFunctionalGroupsSequence" not in tags:
        yield shared
    for groups in tags.items("PerFrameFunctionalGroupsSequence"):
        yield _flattened(shared, groups, groups)


def _flattened(tags: Tags, groups: Tags, *layers: Tags) -> Tags:
    """`tags` under the first item of each functional group."""
    siemens = groups.private(*_SIEMENS_FRAME, 0xFE)
    names = [name for name in (*_FUNCTIONAL_GROUPS, siemens) if name in groups.elements]
    items = [item for name in names if name for item in groups.items(name)[:1]]
    return tags.overlaid([*layers, *items]) if layers or items else tags


def series_info(tags: Tags) -> SeriesInfo:
    return _undated_info(tags).model_copy(update={"acquired_at": _acquired_at(tags)})


@recalled
def _undated_info(tags: Tags) -> SeriesInfo:
    manufacturer = tags.text("Manufacturer")
    image_type = _image_type(tags)
    corrected_axes = _distortion_corrected_axes(tags, image_type)
    return SeriesInfo(
        patient=Patient(
            id=tags.text("PatientID"),
            issuer=tags.text("IssuerOfPatientID"),
            name=tags.text("PatientName").rstrip("="),
            birth_date=tags.text("PatientBirthDate"),
            sex=tags.text("PatientSex"),
        ),
        scanner=Scanner(
            manufacturer=manufacturer,
            model=tags.text("ManufacturerModelName"),
            station=tags.text("StationName"),
            serial_number=tags.text("DeviceSerialNumber"),
            software=tags.text("SoftwareVersions"),
        ),
        study_uid=tags.text("StudyInstanceUID"),
        series_uid=tags.text("SeriesInstanceUID"),
        frame_uid=tags.text("FrameOfReferenceUID"),
        modality=tags.text("Modality").upper(),
        number=tags.integer("SeriesNumber"),
        description=tags.text("SeriesDescription"),
        protocol=tags.text("ProtocolName"),
        body_part=tags.text("BodyPartExamined"),
        patient_position=tags.text("PatientPosition").upper(),
        image_type=image_type,
        contrast_agent=tags.text("ContrastBolusAgent") or _coded_contrast_agent(tags),
        own_output=manufacturer == OWN_MANUFACTURER,
        value_label=" ".join(dict.fromkeys(tags.codes("RescaleType") + tags.codes("LUTLabel"))),
        kvp=tags.number("KVP") or None,
        kernel=tags.text("ConvolutionKernel"),
        filter_type=tags.text("FilterType"),
        energy_kev=tags.number("MonoenergeticEnergyEquivalent") or None,
        sequence_name=tags.text("SequenceName", "PulseSequenceName"),
        scanning_sequence=tags.codes("ScanningSequence", "EchoPulseSequence"),
        scan_options=tags.codes("ScanOptions", "SpectrallySelectedSuppression"),
        # Scanners write 0 for a time that does not apply.
        echo_time_ms=tags.number("EffectiveEchoTime", "EchoTime") or None,
        repetition_time_ms=tags.number("RepetitionTime") or None,
        inversion_time_ms=tags.number("InversionTimes", "InversionTime") or None,
        field_strength_t=tags.number("MagneticFieldStrength") or None,
        distortion_corrected=None if corrected_axes is None else corrected_axes > 0,
        distortion_corrected_in_3d=None if corrected_axes is None else corrected_axes == 3,
    )


def _image_type(tags: Tags) -> tuple[str, ...]:
    """The standard's values, then those that Enhanced objects keep elsewhere."""
    standard = tags.codes("FrameType", "ImageType")
    extra = tags.codes("ComplexImageComponent")
    if siemens := tags.private(*_SIEMENS_FRAME, 0x75):
        extra += tags.codes(siemens)
    if philips := tags.private(*_PHILIPS_FRAME, 0x0F):
        for item in tags.items(philips):
            extra += item.codes("ImageType")
    return standard + tuple(code for code in dict.fromkeys(extra) if code not in standard)


def _distortion_corrected_axes(tags: Tags, image_type: tuple[str, ...]) -> int | None:
    if philips := tags.private(*_PHILIPS_SERIES, 0xA9):
        return _PHILIPS_CORRECTIONS.get(tags.text(philips))
    return next((axes for mark, axes in _SIEMENS_CORRECTIONS.items() if mark in image_type), None)


def _coded_contrast_agent(tags: Tags) -> str:
    return ", ".join(agent.text("CodeMeaning") for agent in tags.items("ContrastBolusAgentSequence"))


def _acquired_at(tags: Tags) -> datetime | None:
    """The scanner's local time, to the second, from the most specific date that is valid."""
    for names in (
        ("AcquisitionDateTime",),
        ("AcquisitionDate", "AcquisitionTime"),
        ("SeriesDate", "SeriesTime"),
        ("StudyDate", "StudyTime"),
    ):
        if tags.text(names[0]) and (found := _DATE_TIME.match("".join(map(tags.text, names)))):
            year, month, day, hour, minute, second = map(int, found.groups("0"))
            with suppress(ValueError):
                return datetime(year, month, day, hour, minute, second)
    return None
