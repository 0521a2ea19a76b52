"""Which attributes say what about an image, in classic and in Enhanced objects."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from conversion.dicom.series import OWN_MANUFACTURER, Patient, Scanner, SeriesInfo
from conversion.dicom.tags import Tags

_FUNCTIONAL_GROUPS = (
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
    "MRDiffusionSequence",
)
_SIEMENS_FRAME = (0x0021, "SIEMENS MR SDI 02")
_PHILIPS_SERIES = (0x2005, "Philips MR Imaging DD 001")
_CORRECTED = {"DIS2D", "DIS3D", "2D", "3D", "FULL"}
_UNCORRECTED = {"ND", "NONE"}


def frame_tags(tags: Tags) -> Iterator[Tags]:
    """Each frame's attributes, laid flat as a classic image holds them."""
    shared = _flattened(tags, tags)
    for groups in tags.items("SharedFunctionalGroupsSequence"):
        shared = _flattened(shared, groups)
    frames = tags.items("PerFrameFunctionalGroupsSequence")
    first = next(frames, None)
    if first is None:
        yield shared
        return
    yield _flattened(shared, first)
    for groups in frames:
        yield _flattened(shared, groups)


def _flattened(tags: Tags, groups: Tags) -> Tags:
    for name in _FUNCTIONAL_GROUPS:
        for item in groups.items(name):
            tags |= item
            break
    if siemens := groups.private(*_SIEMENS_FRAME, 0xFE):
        for item in groups.items(siemens):
            tags |= item
    return tags


def series_info(tags: Tags) -> SeriesInfo:
    manufacturer = tags.text("Manufacturer")
    image_type = _image_type(tags)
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
        acquired_at=_acquired_at(tags),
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
        # Scanners write 0 for a time that does not apply.
        echo_time_ms=tags.number("EffectiveEchoTime", "EchoTime") or None,
        repetition_time_ms=tags.number("RepetitionTime") or None,
        inversion_time_ms=tags.number("InversionTimes", "InversionTime") or None,
        field_strength_t=tags.number("MagneticFieldStrength") or None,
        distortion_corrected=_distortion_corrected(tags, image_type),
    )


def _image_type(tags: Tags) -> tuple[str, ...]:
    """The standard's values, then those that Siemens XA keeps in a private attribute."""
    standard = tags.codes("FrameType", "ImageType")
    private = tags.private(*_SIEMENS_FRAME, 0x75)
    extra = (*(tags.codes(private) if private else ()), *tags.codes("ComplexImageComponent"))
    return standard + tuple(code for code in extra if code not in standard)


def _distortion_corrected(tags: Tags, image_type: tuple[str, ...]) -> bool | None:
    philips = tags.private(*_PHILIPS_SERIES, 0xA9)
    # NONE in the image type is about the contrast.
    marks = {*image_type} - {"NONE", "2D", "3D", "FULL"}
    marks.update(tags.codes(philips) if philips else ())
    if marks & _CORRECTED:
        return True
    return False if marks & _UNCORRECTED else None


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
        # Older files separate the parts, as in 2011.07.08 and 10:30:00.
        found = re.match(
            r"(\d{4})[-.]?(\d\d)[-.]?(\d\d)(\d\d)?:?(\d\d)?:?(\d\d)?", "".join(map(tags.text, names))
        )
        if found and tags.text(names[0]):
            year, month, day, hour, minute, second = map(int, found.groups("0"))
            with suppress(ValueError):
                return datetime(year, month, day, hour, minute, second)
    return None
