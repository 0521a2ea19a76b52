"""What the headers say about a series. Empty text and None mean that the tag was absent."""

from datetime import datetime

from pydantic import BaseModel


class Patient(BaseModel, frozen=True):
    id: str = ""
    issuer: str = ""
    name: str = ""
    birth_date: str = ""
    sex: str = ""


class Scanner(BaseModel, frozen=True):
    manufacturer: str = ""
    model: str = ""
    station: str = ""
    serial_number: str = ""
    software: str = ""


class SeriesInfo(BaseModel, frozen=True):
    patient: Patient = Patient()
    scanner: Scanner = Scanner()
    study_uid: str = ""
    series_uid: str = ""
    frame_uid: str = ""
    modality: str = ""
    description: str = ""
    body_part: str = ""
    patient_position: str = ""
    acquired_at: datetime | None = None
    image_type: tuple[str, ...] = ()
    contrast_agent: str = ""
    own_output: bool = False

    kvp: float | None = None
    kernel: str = ""
    filter_type: str = ""

    sequence_name: str = ""
    echo_time_ms: float | None = None
    repetition_time_ms: float | None = None
    inversion_time_ms: float | None = None
    field_strength_t: float | None = None
    distortion_corrected: bool | None = None
