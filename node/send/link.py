"""One association with a destination."""

import queue
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, BinaryIO, cast

from pydicom.uid import UID
from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.events import Event
from pynetdicom.pdu_primitives import SCP_SCU_RoleSelectionNegotiation
from pynetdicom.presentation import PresentationContext

from node.network.commands import STORE_RESPONSE, Command, Field, store_request
from node.network.fragments import COMMAND, LAST, as_pdus
from node.network.messages import IDLE_S, Messages
from node.network.tls import client_context
from node.network.transport import MAX_PDU_BYTES, Entity, socket_of
from node.send.errors import PermanentError, TransientError
from node.settings import DicomSettings
from node.site.endpoints import DimseEndpoint

if TYPE_CHECKING:
    from pynetdicom.dimse import _QueueItem

_REJECTED_PERMANENTLY = 1
_LOOK_UP_EVERY_S = 0.1


class _Responses(Messages):
    def __init__(self, association: Association, stopping: threading.Event) -> None:
        super().__init__(association)
        self._stopping = stopping
        self.responses: queue.SimpleQueue[Command] = queue.SimpleQueue()

    def take_command(self, context_id: int, command: Command) -> bool:
        if is_response := command.number(Field.COMMAND) == STORE_RESPONSE:
            self.responses.put(command)
        return is_response

    def get_msg(self, block: bool = False) -> "_QueueItem":
        """A wait ends when the node stops. The association's own thread must not take an answer."""
        if not block:
            time.sleep(IDLE_S)
            return None, None
        deadline = time.monotonic() + cast(float, self.dimse_timeout)
        while time.monotonic() < deadline and not self._stopping.is_set():
            with suppress(queue.Empty):
                return self.msg_queue.get(timeout=_LOOK_UP_EVERY_S)
        return None, None


class Link:
    def __init__(self, association: Association, stopping: threading.Event) -> None:
        self.association = association
        self._stopping = stopping
        self._message_id = 0
        association.dimse = self._messages = _Responses(association, stopping)

    def require(self, sop_class_uid: str) -> None:
        if not any(one.abstract_syntax == sop_class_uid for one in self.association.accepted_contexts):
            raise PermanentError(f"It does not offer {UID(sop_class_uid).name}")

    def store(self, context: PresentationContext, instance_uid: str, data_set: BinaryIO) -> tuple[int, str]:
        """Send an encoded data set, and return the status and the peer's comment."""
        self._message_id = self._message_id % 0xFFFF + 1
        request = store_request(self._message_id, str(context.abstract_syntax), instance_uid)
        connection = socket_of(self.association)
        max_pdu_bytes = self.association.acceptor.maximum_length
        pdus = partial(as_pdus, cast(int, context.context_id), max_pdu_bytes=max_pdu_bytes)
        unsent = pdus(request, COMMAND | LAST)
        block = data_set.read(MAX_PDU_BYTES)
        while block:
            following = data_set.read(MAX_PDU_BYTES)
            try:
                connection.send_all(unsent + pdus(block, 0 if following else LAST))
            except OSError as error:
                raise TransientError(f"The connection was lost ({error})") from error
            # pynetdicom times silence from the last PDU received, and a large object takes long to send.
            self.association.dul._idle_timer.restart()
            block, unsent = following, b""
        response = self._await_response()
        status = response.number(Field.STATUS)
        if status is None or response.number(Field.RESPONDING_TO) != self._message_id:
            raise TransientError("It gave an answer that is not to our request")
        return status, response.text(Field.ERROR_COMMENT)

    def _await_response(self) -> Command:
        while True:
            try:
                return self._messages.responses.get(timeout=_LOOK_UP_EVERY_S)
            except queue.Empty:
                if self._stopping.is_set() or not self.association.is_established:
                    raise TransientError("It stopped answering") from None


@contextmanager
def connect(
    settings: DicomSettings,
    endpoint: DimseEndpoint,
    contexts: Sequence[PresentationContext],
    stopping: threading.Event,
    *,
    roles: Sequence[SCP_SCU_RoleSelectionNegotiation] = (),
) -> Iterator[Link]:
    tls = client_context(settings) if endpoint.tls else None
    entity = Entity(settings.ae_title, timeout_s=settings.timeout_s)
    try:
        association = entity.associate(
            endpoint.host,
            endpoint.port,
            contexts=list(contexts),
            ae_title=endpoint.ae_title,
            ext_neg=list(roles),
            tls_args=(tls, endpoint.host) if tls else None,
            evt_handlers=[(evt.EVT_CONN_OPEN, _tune)],
        )
    except OSError as error:
        raise TransientError(f"The host {endpoint.host} cannot be found ({error})") from error
    if tls and tls.failure and not (association.is_established or association.is_rejected):
        raise TransientError(f"The connection to {endpoint} failed: {tls.failure}")
    _require_established(association, endpoint, settings.ae_title)
    try:
        yield Link(association, stopping)
    except BaseException:
        socket_of(association).hang_up()
        raise
    association.release()


def _tune(event: Event) -> None:
    socket_of(event.assoc).tune()


def _require_established(association: Association, endpoint: DimseEndpoint, own_title: str) -> None:
    if association.is_established:
        return
    if association.is_rejected and (answer := association.acceptor.primitive):
        fault = PermanentError if answer.result == _REJECTED_PERMANENTLY else TransientError
        raise fault(f"{endpoint} rejected {own_title}: {answer.reason_str}")
    if association.rejected_contexts:
        names = dict.fromkeys(UID(str(one.abstract_syntax)).name for one in association.rejected_contexts)
        raise PermanentError(f"{endpoint} accepts none of what was offered: {', '.join(names)}")
    raise TransientError(f"{endpoint} does not answer")
