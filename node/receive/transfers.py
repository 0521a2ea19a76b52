"""Serves the C-STORE requests of one association, writing each object to disk as it arrives."""

import logging
from dataclasses import dataclass
from functools import cached_property

from pynetdicom.association import Association
from pynetdicom.pdu_primitives import P_DATA
from sqlalchemy.exc import OperationalError

from conversion.dicom.header import SCAN_CLASSES
from conversion.export.encoding import file_start
from db.schema.base import now
from node.network.commands import Command, Field, store_response
from node.network.fragments import COMMAND, LAST, P_DATA_TYPE, NotDataError, as_pdus, read_fragments
from node.network.messages import Messages
from node.network.transport import socket_of
from node.receive.incoming import Incoming
from node.receive.refusals import RefusalError, Status
from node.receive.storage import Storage

log = logging.getLogger(__name__)

_CONNECTION_CLOSED_EVENT = "Evt17"


@dataclass
class _Transfer:
    """Once refused, the rest of the object is read and dropped, so that the sender can be told why."""

    context_id: int
    request: Command
    class_uid: str
    instance_uid: str
    incoming: Incoming | None = None
    status: Status = Status.SUCCESS
    comment: str = ""

    def discard(self) -> None:
        if self.incoming:
            self.incoming.discard()
            self.incoming = None


class StoreRequests(Messages):
    def __init__(self, association: Association, storage: Storage) -> None:
        super().__init__(association)
        self.stored_count = 0
        self.last_stored_uid, self.last_stored_at = "", now()
        self.is_last_stored = True
        self._storage = storage
        self._transfer: _Transfer | None = None

    def receive_primitive(self, primitive: P_DATA) -> None:
        """Once an object has begun, read on to its end, and through those that follow at once."""
        try:
            super().receive_primitive(primitive)
            while self.dul.event_queue.empty() and (self._transfer or self._is_more_data_next()):
                for context_id, fragment in read_fragments(socket_of(self.assoc)):
                    self.receive_fragment(context_id, fragment)
                self.dul._idle_timer.restart()
        except NotDataError:
            self.abort_as_invalid()
        except OSError:
            socket_of(self.assoc).hang_up()
            self.dul.event_queue.put(_CONNECTION_CLOSED_EVENT)

    def take_command(self, context_id: int, command: Command) -> bool:
        if not command.is_store_request:
            # Nothing waits for the answer to a commitment report that went on the sender's own association.
            return command.is_bare_report_response
        if self._transfer or context_id not in self._syntaxes:
            self.abort_as_invalid()
            return True
        uids = command.text(Field.SOP_CLASS), command.text(Field.SOP_INSTANCE)
        self._transfer = transfer = _Transfer(context_id, command, *uids)
        self.is_last_stored = False
        try:
            if transfer.class_uid not in SCAN_CLASSES:
                raise RefusalError(Status.DOES_NOT_MATCH, "Only CT and MR images are stored.")
            transfer.incoming = self._storage.begin()
            transfer.incoming.write(file_start(*uids, self._syntaxes[context_id]))
        except Exception as error:
            self._refuse(transfer, error)
        return True

    def take_data(self, data: memoryview, *, last: bool) -> bool:
        if (transfer := self._transfer) is None:
            return False
        if incoming := transfer.incoming:
            try:
                incoming.write(data)
                if last:
                    self._keep(incoming, transfer)
            except Exception as error:
                self._refuse(transfer, error)
        if last:
            self._transfer = None
            self._answer(transfer)
        return True

    def drop_unfinished(self) -> None:
        if self._transfer:
            self._transfer.discard()

    def _is_more_data_next(self) -> bool:
        """Anything else, and anything that we have to send, is for the state machine."""
        connection = socket_of(self.assoc)
        return (
            self.dul.to_provider_queue.empty() and connection.ready and connection.peek(1)[0] == P_DATA_TYPE
        )

    @cached_property
    def _syntaxes(self) -> dict[int | None, str]:
        return {context.context_id: context.transfer_syntax[0] for context in self.assoc.accepted_contexts}

    def _keep(self, incoming: Incoming, transfer: _Transfer) -> None:
        announced = transfer.class_uid, transfer.instance_uid
        self._storage.keep(incoming, sender=self.assoc.requestor.ae_title, announced=announced)
        self.stored_count += 1
        self.last_stored_uid, self.last_stored_at = transfer.instance_uid, now()
        self.is_last_stored = True

    def _answer(self, transfer: _Transfer) -> None:
        response = store_response(transfer.request, transfer.status, transfer.comment)
        limit = self.assoc.requestor.maximum_length
        pdus = as_pdus(transfer.context_id, response, COMMAND | LAST, max_pdu_bytes=limit)
        socket_of(self.assoc).send_all(pdus)

    def _refuse(self, transfer: _Transfer, error: Exception) -> None:
        transfer.status, transfer.comment = _refusal_for(error)
        transfer.discard()
        sender = self.assoc.requestor.ae_title
        log.warning("Refused an object from %r with %04X: %r", sender, transfer.status, transfer.comment)


def _refusal_for(error: Exception) -> tuple[Status, str]:
    match error:
        case RefusalError():
            return error.status, str(error)
        case OSError():
            return Status.OUT_OF_RESOURCES, f"Cannot write: {error.strerror}."
        case OperationalError():
            return Status.OUT_OF_RESOURCES, f"Cannot index: {error.orig}."
    log.error("Storing an object failed.", exc_info=error)
    return Status.PROCESSING_FAILURE, "Internal error. See the node's log."
