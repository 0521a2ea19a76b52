"""Serves the C-STORE requests of one association, writing each object to disk as it arrives."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import cast

from pynetdicom.association import Association
from pynetdicom.pdu_primitives import P_DATA
from sqlalchemy.exc import OperationalError

from conversion.dicom.header import SCAN_CLASSES
from db.schema.base import now
from node.network.commands import Command, Field, file_start, store_response
from node.network.messages import Messages, one_fragment
from node.network.transport import PromptSocket
from node.receive.fragments import NotDataError, read_fragments, send_command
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
    incoming: Incoming | None = None
    status: Status = Status.SUCCESS
    comment: str = ""

    @property
    def announced(self) -> tuple[str, str]:
        return self.request.text(Field.SOP_CLASS), self.request.text(Field.SOP_INSTANCE)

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
        """Once an object has begun, read on to its end."""
        try:
            super().receive_primitive(primitive)
            while self._transfer and self.dul.event_queue.empty():
                for context_id, fragment in read_fragments(self._connection):
                    super().receive_primitive(one_fragment(context_id, cast(bytes, fragment)))
                self.dul._idle_timer.restart()
        except NotDataError:
            self.abort_as_invalid()
        except OSError:
            self.dul.event_queue.put(_CONNECTION_CLOSED_EVENT)

    def take_command(self, context_id: int, command: Command) -> bool:
        if not command.is_store_request:
            return False
        context = next((one for one in self.assoc.accepted_contexts if one.context_id == context_id), None)
        if self._transfer or context is None:
            self.abort_as_invalid()
            return True
        self._transfer = transfer = _Transfer(context_id, command)
        self.is_last_stored = False
        with self._refusing(transfer):
            if transfer.announced[0] not in SCAN_CLASSES:
                raise RefusalError(Status.DOES_NOT_MATCH, "Only CT and MR images are stored.")
            transfer.incoming = self._storage.begin()
            transfer.incoming.write(file_start(*transfer.announced, context.transfer_syntax[0]))
        return True

    def take_data(self, data: memoryview, *, last: bool) -> bool:
        if (transfer := self._transfer) is None:
            return False
        if incoming := transfer.incoming:
            with self._refusing(transfer):
                incoming.write(data)
                if last:
                    sender = self.assoc.requestor.ae_title
                    self._storage.keep(incoming, sender=sender, announced=transfer.announced)
                    self.stored_count += 1
                    self.last_stored_uid, self.last_stored_at = transfer.announced[1], now()
                    self.is_last_stored = True
        if last:
            self._transfer = None
            response = store_response(transfer.request, transfer.status, transfer.comment)
            send_command(self._connection, transfer.context_id, response)
        return True

    def drop_unfinished(self) -> None:
        if self._transfer:
            self._transfer.discard()

    @property
    def _connection(self) -> PromptSocket:
        return cast(PromptSocket, self.dul.socket)

    @contextmanager
    def _refusing(self, transfer: _Transfer) -> Iterator[None]:
        try:
            yield
            return
        except RefusalError as error:
            transfer.status, transfer.comment = error.status, str(error)
        except OSError as error:
            transfer.status, transfer.comment = Status.OUT_OF_RESOURCES, f"Cannot write: {error.strerror}."
        except OperationalError as error:
            transfer.status, transfer.comment = Status.OUT_OF_RESOURCES, f"Cannot index: {error.orig}."
        except Exception:
            log.exception("Storing an object failed.")
            transfer.status, transfer.comment = (
                Status.PROCESSING_FAILURE,
                "Internal error. See the node's log.",
            )
        transfer.discard()
        sender = self.assoc.requestor.ae_title
        log.warning("Refused an object from %r with %04X: %r", sender, transfer.status, transfer.comment)
