"""The files of a delivery, and what a destination's status for one of them means."""

from dataclasses import dataclass
from pathlib import Path

from pydicom import uid
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from conversion.dicom.encoded import read_file_meta
from node.send.errors import PermanentError, TransientError

_FILE_META_BYTES = 4096
_OUT_OF_RESOURCES = range(0xA700, 0xA800)
_PROCESSING_FAILURE, _DUPLICATE_INSTANCE, _RESOURCE_LIMITATION = 0x0110, 0x0111, 0x0213


@dataclass(frozen=True)
class OutgoingFile:
    """One of our own, and so in explicit VR little endian."""

    path: Path
    sop_class_uid: uid.UID
    instance_uid: str
    data_set_offset: int

    @property
    def left_out_remark(self) -> str:
        return f"It does not accept {self.sop_class_uid.name}, which was left out."


def describe_file(path: Path) -> OutgoingFile:
    try:
        with path.open("rb", buffering=0) as file:
            meta, offset = read_file_meta(file.read(_FILE_META_BYTES))
    except FileNotFoundError as error:
        raise PermanentError(f"{path} has been deleted, so the case must be rerun") from error
    class_uid = uid.UID(meta.text("MediaStorageSOPClassUID"))
    return OutgoingFile(path, class_uid, meta.text("MediaStorageSOPInstanceUID"), offset)


def remark_on(status: int, comment: str = "") -> str:
    """Empty for a success. A failure is raised."""
    answer = f"It answered {status:04X}" + (f" ({comment})" if comment else "")
    category = code_to_category(status)
    if category == STATUS_SUCCESS:
        return ""
    # Our UIDs are new, so a duplicate is a file that arrived just before an attempt broke off.
    if category == STATUS_WARNING or status == _DUPLICATE_INSTANCE:
        return f"It answered {status:04X}, a warning, for at least one file."
    if status in _OUT_OF_RESOURCES or status in (_PROCESSING_FAILURE, _RESOURCE_LIMITATION):
        raise TransientError(answer)
    raise PermanentError(answer)
