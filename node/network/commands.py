"""The command sets of C-STORE (PS3.7 9.3.1).

As pydicom datasets, these few fixed elements would cost more than storing the slice.
"""

import struct
from collections.abc import Mapping
from enum import IntEnum

from conversion.export.encoding import padded

STORE_REQUEST = 0x0001
STORE_RESPONSE = 0x8001
_REPORT_RESPONSE = 0x8100
_HAS_DATA_SET = 0x0001
_NO_DATA_SET = 0x0101
_MEDIUM_PRIORITY = 0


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
            Field.SOP_CLASS: padded(sop_class_uid),
            Field.COMMAND: STORE_REQUEST,
            Field.MESSAGE_ID: message_id,
            Field.PRIORITY: _MEDIUM_PRIORITY,
            Field.DATA_SET_TYPE: _HAS_DATA_SET,
            Field.SOP_INSTANCE: padded(sop_instance_uid),
        }
    )


def store_response(request: Command, status: int, comment: str) -> bytes:
    return _command_set(
        {
            Field.SOP_CLASS: padded(request.text(Field.SOP_CLASS)),
            Field.COMMAND: STORE_RESPONSE,
            Field.RESPONDING_TO: request.number(Field.MESSAGE_ID) or 0,
            Field.DATA_SET_TYPE: _NO_DATA_SET,
            Field.STATUS: status,
            **({Field.ERROR_COMMENT: padded(comment.replace("\\", "/"), b" ")} if comment else {}),
            Field.SOP_INSTANCE: padded(request.text(Field.SOP_INSTANCE)),
        }
    )


def _command_set(values: Mapping[Field, int | bytes]) -> bytes:
    body = b"".join(
        struct.pack("<HHLH", 0, field, 2, value)
        if isinstance(value, int)
        else struct.pack("<HHL", 0, field, len(value)) + value
        for field, value in values.items()
    )
    return struct.pack("<HHLL", 0, 0, 4, len(body)) + body
