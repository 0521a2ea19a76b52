"""The few elements that are encoded for every slice, where pydicom would take longer than the disk."""

import struct

from pydicom.datadict import keyword_dict
from pydicom.uid import UID, ExplicitVRLittleEndian

from conversion.dicom.tags import standard_vr

IMPLEMENTATION_CLASS_UID = UID("2.25.204177846136923519316204386152937521843")
IMPLEMENTATION_VERSION = "RHONODE"
_MAX_TEXT_LENGTH = 64


def padded(text: str, padding: bytes = b"\0") -> bytes:
    """A UID or, with a space for padding, other short ASCII text, at the even length that values have."""
    encoded = text[:_MAX_TEXT_LENGTH].encode("ascii", "replace")
    return encoded + padding * (len(encoded) % 2)


def text_element(keyword: str, text: str) -> bytes:
    """Short ASCII text, such as a UID or a few numbers, in explicit little endian."""
    tag, vr = keyword_dict[keyword], standard_vr(keyword)
    value = padded(text, b"\0" if vr == b"UI" else b" ")
    return struct.pack("<HH2sH", tag >> 16, tag & 0xFFFF, vr, len(value)) + value


def pixel_data_header(byte_count: int) -> bytes:
    """The start of the Pixel Data element, so that voxels can follow it without being copied."""
    return struct.pack("<HH2s2xL", 0x7FE0, 0x0010, b"OW", byte_count)


def file_start(sop_class_uid: str, sop_instance_uid: str, syntax: str = ExplicitVRLittleEndian) -> bytes:
    """All of a file that comes before the data set, PS3.10 7.1."""
    meta = (
        struct.pack("<HH2s2xL2s", 0x0002, 0x0001, b"OB", 2, b"\0\1")
        + text_element("MediaStorageSOPClassUID", sop_class_uid)
        + text_element("MediaStorageSOPInstanceUID", sop_instance_uid)
        + text_element("TransferSyntaxUID", syntax)
        + text_element("ImplementationClassUID", IMPLEMENTATION_CLASS_UID)
        + text_element("ImplementationVersionName", IMPLEMENTATION_VERSION)
    )
    return bytes(128) + b"DICM" + struct.pack("<HH2sHL", 0x0002, 0x0000, b"UL", 4, len(meta)) + meta
