"""The patient, study and frame of reference that an output takes over from its source."""

from copy import deepcopy

from pydicom import Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.uid import generate_uid
from pydicom.valuerep import validate_value

from conversion.dicom.encoded import map_file, open_object, refusing_damage
from conversion.dicom.stack import Stack
from conversion.dicom.tags import Tags
from conversion.export.files import UTF_8, item

_STUDY_KEYWORDS = ("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName")
_OLD_SEPARATORS = {"DA": ".-/", "TM": ":"}


def study_attributes(source: Stack) -> Dataset:
    """Identifiers are kept as they are. Any other value that breaks the standard is left empty."""
    header, patient = _read_first_header(source), source.info.patient
    dataset = item(
        SpecificCharacterSet=UTF_8,
        PatientName=patient.name,
        PatientID=patient.id,
        PatientSex=_one_of(header, "PatientSex", ("M", "F", "O")),
        StudyInstanceUID=study_uid(source),
        Laterality=_one_of(header, "Laterality", ("L", "R")),
        **{keyword: _valid(header, keyword) for keyword in ("PatientBirthDate", *_STUDY_KEYWORDS)},
    )
    if patient.issuer:
        dataset.IssuerOfPatientID = patient.issuer
    if description := _valid(header, "StudyDescription"):
        dataset.StudyDescription = description
    return dataset


def without_names(series: Dataset) -> Dataset:
    """A copy to hand to highdicom, whose warnings would put a person's name into the log."""
    dataset = deepcopy(series)
    dataset.PatientName = dataset.ReferringPhysicianName = ""
    return dataset


def study_uid(source: Stack) -> str:
    return source.info.study_uid or _stand_in_uid("study", source)


def frame_uid(source: Stack) -> str:
    return source.info.frame_uid or _stand_in_uid("frame", source)


def _stand_in_uid(kind: str, source: Stack) -> str:
    """The same for every output of a source that lacks the UID, so that they still belong together."""
    return generate_uid(entropy_srcs=[kind, source.info.series_uid, source.slices[0].sop_instance_uid])


def _read_first_header(source: Stack) -> Tags:
    path = source.slices[0].path
    with refusing_damage(path):
        return open_object(map_file(path)).tags


def _one_of(header: Tags, keyword: str, allowed: tuple[str, ...]) -> str:
    value = header.text(keyword).upper()
    return value if value in allowed else ""


def _valid(header: Tags, keyword: str) -> str:
    representation = dictionary_VR(keyword)
    separators = str.maketrans("", "", _OLD_SEPARATORS.get(representation, ""))
    value = header.text(keyword).translate(separators)
    try:
        validate_value(representation, value, config.RAISE)
    except ValueError:
        return ""
    # Anonymisers write years such as 0001, which validators refuse.
    return "" if representation == "DA" and not value.startswith(("1", "2")) else value
