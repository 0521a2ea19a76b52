"""P-DATA straight from and to the socket, PS3.8 9.3.5.

While objects follow one another, pynetdicom's state machine has nothing to decide, and would only copy each
byte six times.
"""

import struct

from node.network.transport import MAX_PDU_BYTES, PromptSocket

P_DATA_TYPE = 0x04
# The bits of a fragment's first byte, PS3.8 E.2.
COMMAND = 0b01
LAST = 0b10
_PDU_HEADER = struct.Struct(">BxL")
_ITEM_HEADER = struct.Struct(">LB")
_ITEM_OVERHEAD_BYTES = _ITEM_HEADER.size + 1


class NotDataError(ValueError):
    """The peer has aborted, or has sent something that has no place within an object."""


def read_fragments(connection: PromptSocket) -> list[tuple[int, memoryview]]:
    """The presentation context and the content of each item of the next PDU, valid until the next read."""
    kind, length = _PDU_HEADER.unpack(connection.read(_PDU_HEADER.size))
    rest = connection.read(length)
    fragments = []
    while kind == P_DATA_TYPE and len(rest) > _ITEM_HEADER.size:
        length, context_id = _ITEM_HEADER.unpack_from(rest)
        fragment, rest = rest[_ITEM_HEADER.size : 4 + length], rest[4 + length :]
        if not fragment or len(fragment) != length - 1:
            raise NotDataError
        fragments.append((context_id, fragment))
    if rest or not fragments:
        raise NotDataError
    return fragments


def as_pdus(context_id: int, content: bytes, control: int, *, max_pdu_bytes: int | None) -> bytes:
    """`content` in as many PDUs as the peer's limit needs. Only the last keeps the `LAST` of `control`."""
    # Some peers refuse a fragment of odd length.
    size = max((max_pdu_bytes or MAX_PDU_BYTES) - _ITEM_OVERHEAD_BYTES, 2) & ~1
    pieces: list[bytes | memoryview] = []
    for start in range(0, len(content), size):
        fragment = memoryview(content)[start : start + size]
        pieces += (
            _PDU_HEADER.pack(P_DATA_TYPE, len(fragment) + _ITEM_OVERHEAD_BYTES),
            _ITEM_HEADER.pack(len(fragment) + 2, context_id),
            bytes([control if start + size >= len(content) else control & ~LAST]),
            fragment,
        )
    return b"".join(pieces)
