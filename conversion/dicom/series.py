"""What the headers say about a series. Empty text and None mean that the tag was absent."""

from datetime import datetime

from pydantic import BaseModel

OWN_MANUFACTURER = "rhonode"


class Patient(BaseModel, frozen=True):
    id: str = ""
    issuer: str = ""
    name: str = ""
    birth_date: str = ""
    sex: str = ""

    def difference(self, other: "Patient") -> str | None:
        """The first detail which shows that these are two people. Only ID and issuer must be stated."""
        if self.id != other.id:
            return "patient ID"
        if self.issuer != other.issuer:
            return "issuer of the patient ID"
        for detail, ours, theirs in (
            ("name", _name_parts(self.name), _name_parts(other.name)),
            ("birth date", self.birth_date, other.birth_date),
            ("sex", self.sex, other.sex),
        ):
            if ours and theirs and ours != theirs:
                return detail
        return None


def in_first_script(name: str) -> str:
    """A DICOM name may go on in other scripts, which some scanners drop."""
    return name.strip("=").partition("=")[0]


def _name_parts(name: str) -> list[str]:
    """Scanners differ in letter case and separators."""
    return in_first_script(name).replace("^", " ").casefold().split()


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
    number: int | None = None
    description: str = ""
    protocol: str = ""
    body_part: str = ""
    patient_position: str = ""
    acquired_at: datetime | None = None
    image_type: tuple[str, ...] = ()
    contrast_agent: str = ""
    own_output: bool = False
    value_label: str = ""
    """What the pixel values are said to be, such as HU or ELECTRON_DENSITY."""

    kvp: float | None = None
    kernel: str = ""
    filter_type: str = ""
    energy_kev: float | None = None

    sequence_name: str = ""
    scanning_sequence: tuple[str, ...] = ()
    scan_options: tuple[str, ...] = ()
    echo_time_ms: float | None = None
    repetition_time_ms: float | None = None
    inversion_time_ms: float | None = None
    field_strength_t: float | None = None
    distortion_corrected: bool | None = None
    distortion_corrected_in_3d: bool | None = None
