"""The command sets of C-STORE (PS3.7 9.3.1), and the file meta that a request implies (PS3.10 7.1).

As pydicom datasets, these few fixed elements would cost more than storing the slice.
"""

import struct
from collections.abc import Mapping
from enum import IntEnum

from conversion.export.files import IMPLEMENTATION_CLASS_UID, IMPLEMENTATION_VERSION

STORE_REQUEST = 0x0001
STORE_RESPONSE = 0x8001
_REPORT_RESPONSE = 0x8100
_HAS_DATA_SET = 0x0001
_NO_DATA_SET = 0x0101
_MEDIUM_PRIORITY = 0
_MAX_TEXT_LENGTH = 64


class Field(IntEnum):
    """Element numbers in group 0000."""

    SOP_CLASS = 0x0002
    COMMAND = 0x0100
    MESSAGE_ID = 0x0110
    RESPONDING_TO = 0x0120
    PRIORITY = 0x0700
    DATA_SET_TYPE = 0x0800
    STATUS = 0x0900
    ERROR_COMMENT = 0x0902
    SOP_INSTANCE = 0x1000


class Command:
    """A received command set. An absent element reads as empty text or None."""

    def __init__(self, encoded: bytes) -> None:
        self._values: dict[int, bytes] = {}
        offset = 0
        while offset + 8 <= len(encoded):
            element, length = struct.unpack_from("<2xHL", encoded, offset)
            self._values[element] = encoded[offset + 8 : offset + 8 + length]
            offset += 8 + length

    def number(self, field: Field) -> int | None:
        value = self._values.get(field, b"")
        return int.from_bytes(value, "little") if len(value) == 2 else None

    def text(self, field: Field) -> str:
        return self._values.get(field, b"")[:256].decode("ascii", "replace").strip("\0 ")

    @property
    def is_store_request(self) -> bool:
        return (
            self.number(Field.COMMAND) == STORE_REQUEST and self.number(Field.DATA_SET_TYPE) != _NO_DATA_SET
        )

    @property
    def is_bare_report_response(self) -> bool:
        return (self.number(Field.COMMAND), self.number(Field.DATA_SET_TYPE)) == (
            _REPORT_RESPONSE,
            _NO_DATA_SET,
        )


def store_request(message_id: int, sop_class_uid: str, sop_instance_uid: str) -> bytes:
    return _command_set(
        {
            Field.SOP_CLASS: _padded(sop_class_uid),
            Field.COMMAND: STORE_REQUEST,
            Field.MESSAGE_ID: message_id,
            Field.PRIORITY: _MEDIUM_PRIORITY,
            Field.DATA_SET_TYPE: _HAS_DATA_SET,
            Field.SOP_INSTANCE: _padded(sop_instance_uid),
        }
    )


def store_response(request: Command, status: int, comment: str) -> bytes:
    return _command_set(
        {
            Field.SOP_CLASS: _padded(request.text(Field.SOP_CLASS)),
            Field.COMMAND: STORE_RESPONSE,
            Field.RESPONDING_TO: request.number(Field.MESSAGE_ID) or 0,
            Field.DATA_SET_TYPE: _NO_DATA_SET,
            Field.STATUS: status,
            **({Field.ERROR_COMMENT: _padded(comment.replace("\\", "/"), b" ")} if comment else {}),
            Field.SOP_INSTANCE: _padded(request.text(Field.SOP_INSTANCE)),
        }
    )


def file_start(sop_class_uid: str, sop_instance_uid: str, transfer_syntax: str) -> bytes:
    """All of a DICOM file that comes before the data set."""
    elements = (
        (0x0002, b"UI", _padded(sop_class_uid)),
        (0x0003, b"UI", _padded(sop_instance_uid)),
        (0x0010, b"UI", _padded(transfer_syntax)),
        (0x0012, b"UI", _padded(IMPLEMENTATION_CLASS_UID)),
        (0x0013, b"SH", _padded(IMPLEMENTATION_VERSION, b" ")),
    )
    meta = struct.pack("<HH2s2xL2s", 2, 1, b"OB", 2, b"\0\1") + b"".join(
        struct.pack("<HH2sH", 2, element, vr, len(value)) + value for element, vr, value in elements
    )
    return bytes(128) + b"DICM" + struct.pack("<HH2sHL", 2, 0, b"UL", 4, len(meta)) + meta


def _command_set(values: Mapping[Field, int | bytes]) -> bytes:
    body = b"".join(
        struct.pack("<HHLH", 0, field, 2, value)
        if isinstance(value, int)
        else struct.pack("<HHL", 0, field, len(value)) + value
        for field, value in values.items()
    )
    return struct.pack("<HHLL", 0, 0, 4, len(body)) + body


def _padded(text: str, padding: bytes = b"\0") -> bytes:
    encoded = text[:_MAX_TEXT_LENGTH].encode("ascii", "replace")
    return encoded + padding * (len(encoded) % 2)
