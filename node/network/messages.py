"""Lets C-STORE bypass pynetdicom's message objects, which hold each object whole and in several copies."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.pdu_primitives import P_DATA

from node.network.commands import Command
from node.network.fragments import COMMAND, LAST

if TYPE_CHECKING:
    from pynetdicom.dimse import _QueueItem
    from pynetdicom.dimse_primitives import DimsePrimitiveType

_MAX_COMMAND_BYTES = 2**16
# Other messages than C-STORE are held in memory. This is a commitment for over 100,000 objects.
MAX_MESSAGE_BYTES = 2**24
IDLE_S = 0.01
_INVALID_PDU_EVENT = "Evt19"


class Messages(DIMSEServiceProvider):
    """A subclass takes the messages that it wants, on the thread that reads the socket.

    All others go their usual way, to the handlers bound to pynetdicom's events.
    """

    def __init__(self, association: Association) -> None:
        super().__init__(association)
        self._command = b""
        self._data_bytes = 0
        self._is_broken = False
        self.after_answer: Callable[[], object] | None = None
        """A handler's next move, which must not overtake its answer."""

    def take_command(self, context_id: int, command: Command) -> bool:
        """Whether the message was taken."""
        return False

    def take_data(self, data: memoryview, *, last: bool) -> bool:
        """Whether the fragment belongs to a message that was taken."""
        return False

    def abort_as_invalid(self) -> None:
        self._is_broken = True
        self.dul.event_queue.put(_INVALID_PDU_EVENT)

    def receive_primitive(self, primitive: P_DATA) -> None:
        for context_id, fragment in primitive.presentation_data_value_list:
            self.receive_fragment(context_id, memoryview(fragment))

    def receive_fragment(self, context_id: int, fragment: memoryview) -> None:
        if self._is_broken:
            return
        if not fragment or len(self._command) > _MAX_COMMAND_BYTES:
            self.abort_as_invalid()
        elif fragment[0] & COMMAND:
            self._command += fragment[1:]
            if fragment[0] & LAST:
                encoded, self._command = self._command, b""
                self._data_bytes = 0
                if not self.take_command(context_id, Command(encoded)):
                    super().receive_primitive(one_fragment(context_id, bytes(fragment[:1]) + encoded))
        elif not self.take_data(fragment[1:], last=bool(fragment[0] & LAST)):
            self._data_bytes += len(fragment)
            if self.message is None or self._data_bytes > MAX_MESSAGE_BYTES:
                self.abort_as_invalid()
            else:
                super().receive_primitive(one_fragment(context_id, bytes(fragment)))

    def send_msg(self, primitive: "DimsePrimitiveType", context_id: int) -> None:
        move, self.after_answer = self.after_answer, None
        super().send_msg(primitive, context_id)
        if move:
            move()

    def get_msg(self, block: bool = False) -> "_QueueItem":
        if not block and self.msg_queue.empty():
            # The association's thread asks every millisecond, which takes the interpreter from real work.
            time.sleep(IDLE_S)
            return None, None
        return super().get_msg(block)


def messages_of(association: Association) -> Messages:
    return cast(Messages, association.dimse)


def one_fragment(context_id: int, fragment: bytes) -> P_DATA:
    primitive = P_DATA()
    primitive.presentation_data_value_list.append((context_id, fragment))
    return primitive
