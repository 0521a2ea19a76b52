"""P-DATA straight from and to the socket, PS3.8 9.3.5.

Within one object nothing else may happen on an association, so its state machine has nothing to decide,
and would only copy each byte six times.
"""

import struct

from node.network.messages import COMMAND, LAST
from node.network.transport import PromptSocket

_PDU_HEADER = struct.Struct(">BxL")
_ITEM_HEADER = struct.Struct(">LB")
_P_DATA = 0x04


class NotDataError(ValueError):
    """The peer has aborted, or has sent something that has no place within an object."""


def read_fragments(connection: PromptSocket) -> list[tuple[int, bytes | memoryview]]:
    """The presentation context and the content of each item of the next PDU."""
    kind, length = _PDU_HEADER.unpack(_read(connection, _PDU_HEADER.size))
    rest = memoryview(_read(connection, length))
    fragments: list[tuple[int, bytes | memoryview]] = []
    while kind == _P_DATA and len(rest) > _ITEM_HEADER.size:
        length, context_id = _ITEM_HEADER.unpack_from(rest)
        fragment, rest = rest[_ITEM_HEADER.size : 4 + length], rest[4 + length :]
        if not fragment or len(fragment) != length - 1:
            raise NotDataError
        fragments.append((context_id, bytes(fragment) if fragment[0] & COMMAND else fragment))
    if rest or not fragments:
        raise NotDataError
    return fragments


def send_command(connection: PromptSocket, context_id: int, command: bytes) -> None:
    item = _ITEM_HEADER.pack(len(command) + 2, context_id) + bytes([COMMAND | LAST]) + command
    connection.send_all(_PDU_HEADER.pack(_P_DATA, len(item)) + item)


def _read(connection: PromptSocket, length: int) -> bytearray:
    if len(content := connection.recv(length)) != length:
        raise ConnectionError("the connection was lost")
    return content
