"""Finds one patient's series in a PACS. Its matching is never trusted: every answer is checked here."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import date

from pydicom import Dataset
from pydicom.multival import MultiValue
from pynetdicom.status import STATUS_PENDING, code_to_category

from conversion.dicom.series import OWN_MANUFACTURER, Patient
from conversion.errors import InputError
from conversion.export.files import UTF_8, item
from node.send.errors import PermanentError, TransientError
from node.send.link import Link

STUDY_ROOT_FIND = "1.2.840.10008.5.1.4.1.2.2.1"
MAX_ANSWERS = 1000
_MAX_ID_LENGTH = 64
# An empty UID or a list of them would ask for more than one study or series.
_ONE_UID = re.compile(r"[0-9][0-9.]{0,63}")
_PATIENT_KEYWORDS = {
    "id": "PatientID",
    "issuer": "IssuerOfPatientID",
    "name": "PatientName",
    "birth_date": "PatientBirthDate",
    "sex": "PatientSex",
}


@dataclass(frozen=True, kw_only=True)
class Study:
    """Whatever the PACS does not tell is empty or None."""

    patient: Patient
    uid: str
    day: date | None


@dataclass(frozen=True, kw_only=True)
class Series:
    study: Study
    uid: str
    modality: str
    description: str
    instance_count: int | None


def find_series(
    link: Link, patient_id: str, modalities: Collection[str], wanted: Callable[[Study], bool]
) -> list[Series]:
    """The series of the wanted studies that have exactly this patient ID. Our own output is left out."""
    link.require(STUDY_ROOT_FIND)
    studies = {study.uid: study for study in _studies(link, PatientID=id_key(patient_id))}
    return [
        series
        for study in studies.values()
        if study.patient.id == patient_id and wanted(study) and _has_one_patient(link, study)
        for series in _series(link, study)
        if series.modality in modalities
    ]


def id_key(patient_id: str) -> str:
    """C-FIND cannot escape * or a backslash. A ? matches either, and as little else as a wildcard can."""
    if not (patient_id.strip() and patient_id.isprintable() and len(patient_id) <= _MAX_ID_LENGTH):
        raise InputError(f"The patient ID {patient_id[:80]!r} must have 1 to 64 printable characters.")
    return re.sub(r"[*\\]", "?", patient_id)


def _has_one_patient(link: Link, study: Study) -> bool:
    """A C-MOVE names no patient, and some archives let two patients share a study UID."""
    return not any(
        one.patient.difference(study.patient) for one in _studies(link, StudyInstanceUID=study.uid)
    )


def _studies(link: Link, **keys: str) -> list[Study]:
    returned = dict.fromkeys((*_PATIENT_KEYWORDS.values(), "StudyInstanceUID", "StudyDate"), "")
    return [
        Study(
            patient=Patient(**{field: _text(answer, key) for field, key in _PATIENT_KEYWORDS.items()}),
            uid=uid,
            day=_day(_text(answer, "StudyDate")),
        )
        for answer in _find(link, "STUDY", returned | keys)
        if _ONE_UID.fullmatch(uid := _text(answer, "StudyInstanceUID"))
    ]


def _series(link: Link, study: Study) -> list[Series]:
    returned = ("SeriesInstanceUID", "Modality", "SeriesDescription", "Manufacturer")
    keys = {
        "StudyInstanceUID": study.uid,
        "NumberOfSeriesRelatedInstances": "",
        **dict.fromkeys(returned, ""),
    }
    return [
        Series(
            study=study,
            uid=uid,
            modality=_text(answer, "Modality"),
            description=_text(answer, "SeriesDescription"),
            instance_count=int(n)
            if (n := _text(answer, "NumberOfSeriesRelatedInstances")).isdecimal()
            else None,
        )
        for answer in _find(link, "SERIES", keys)
        if _ONE_UID.fullmatch(uid := _text(answer, "SeriesInstanceUID"))
        and _text(answer, "StudyInstanceUID") in ("", study.uid)
        and _text(answer, "Manufacturer") != OWN_MANUFACTURER
    ]


def _find(link: Link, level: str, keys: dict[str, str]) -> list[Dataset]:
    query = item(QueryRetrieveLevel=level, **keys)
    if not "".join(keys.values()).isascii():
        query.SpecificCharacterSet = UTF_8
    answers: list[Dataset] = []
    for response, answer in link.association.send_c_find(query, STUDY_ROOT_FIND):
        if (status := response.get("Status")) == 0:
            return answers
        if status is None:
            break
        if code_to_category(status) != STATUS_PENDING or answer is None:
            raise PermanentError(f"It answered a query with {status:04X}")
        if len(answers) == MAX_ANSWERS:
            raise PermanentError(f"It has over {MAX_ANSWERS} answers to a query for one patient")
        answers.append(answer)
    raise TransientError("It stopped answering a query")


def _text(answer: Dataset, keyword: str) -> str:
    value = answer.get(keyword)
    return ("\\".join(map(str, value)) if isinstance(value, MultiValue) else str(value or "")).strip()


def _day(text: str) -> date | None:
    try:
        return date.fromisoformat(text)
    except ValueError:
        return None
