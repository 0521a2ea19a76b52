"""DICOM files as we write them: full file meta, explicit little endian, never over another file."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from pydicom import Dataset, FileMetaDataset
from pydicom.uid import UID, ExplicitVRLittleEndian, generate_uid
from pydicom.valuerep import format_number_as_ds

from conversion.errors import InputError

IMPLEMENTATION_CLASS_UID = UID("2.25.204177846136923519316204386152937521843")
IMPLEMENTATION_VERSION = "RHONODE"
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


def file_meta(sop_class_uid: str, sop_instance_uid: str) -> FileMetaDataset:
    meta = FileMetaDataset()
    meta.MediaStorageSOPClassUID = UID(sop_class_uid)
    meta.MediaStorageSOPInstanceUID = UID(sop_instance_uid)
    meta.TransferSyntaxUID = ExplicitVRLittleEndian
    meta.ImplementationClassUID = IMPLEMENTATION_CLASS_UID
    meta.ImplementationVersionName = IMPLEMENTATION_VERSION
    return meta


def create_file(path: Path) -> BinaryIO:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("xb")
    except OSError as error:
        raise InputError(f"Cannot create {path}: {error.strerror}. Choose a new, writable folder.") from error


def write_dataset(dataset: Dataset, path: Path) -> Path:
    dataset.file_meta = file_meta(dataset.SOPClassUID, dataset.SOPInstanceUID)
    with create_file(path) as file:
        dataset.save_as(file, enforce_file_format=True)
    return path
