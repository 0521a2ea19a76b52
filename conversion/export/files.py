"""DICOM files as we write them: full file meta, explicit little endian, never over another file."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from pydicom import Dataset, filewriter
from pydicom.filebase import DicomBytesIO
from pydicom.uid import UID, generate_uid
from pydicom.valuerep import format_number_as_ds

from conversion.errors import InputError
from conversion.export.encoding import file_start

UTF_8 = "ISO_IR 192"


def new_uid() -> UID:
    return generate_uid(prefix=None)


def decimals(values: Iterable[float]) -> list[str]:
    """Decimal strings of at most 16 characters, without float noise or negative zero."""
    return [format_number_as_ds(round(float(value), 9) + 0.0).removesuffix(".0") for value in values]


def item(**attributes: object) -> Dataset:
    """A dataset of the attributes that the keywords name."""
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def encoded(dataset: Dataset, *, implicit: bool = False) -> bytes:
    """In little endian, and in UTF-8 unless the dataset names another character set."""
    buffer = DicomBytesIO()
    buffer.is_little_endian, buffer.is_implicit_VR = True, implicit
    filewriter.write_dataset(buffer, dataset, UTF_8)
    return buffer.getvalue()


def write_file(path: Path, class_uid: str, instance_uid: str, parts: Iterable[bytes | memoryview]) -> Path:
    """`parts` are the encoded data set."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("xb")
    except OSError as error:
        raise InputError(f"Cannot create {path}: {error.strerror}. Choose a new, writable folder.") from error
    with file:
        file.write(file_start(class_uid, instance_uid))
        file.writelines(parts)
    return path


def write_dataset(dataset: Dataset, path: Path, pixel_data: Iterable[bytes | memoryview] = ()) -> Path:
    return write_file(
        path, dataset.SOPClassUID, dataset.SOPInstanceUID, chain([encoded(dataset)], pixel_data)
    )
