"""Takes connections, with TLS where it is set, and hands those that speak DICOM to pynetdicom."""

import logging
import socket
from typing import cast

from pynetdicom.association import Association
from pynetdicom.transport import RequestHandler, ThreadedAssociationServer

from conversion.errors import InputError
from node.network.tls import HANDSHAKE_RECORD, failure_text, server_context
from node.network.transport import PromptSocket
from node.receive.storage import Storage
from node.receive.transfers import StoreRequests
from node.settings import DicomSettings

log = logging.getLogger(__name__)

_ASSOCIATE_REQUEST = b"\x01"


class Listener(ThreadedAssociationServer):
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN
    storage: Storage
    settings: DicomSettings

    def service_actions(self) -> None:
        """The base class stops every thread for a full garbage collection after each 60 connections."""


class Connection(RequestHandler):
    """Each has its own thread, so a peer that stalls in its TLS handshake holds up no other."""

    def handle(self) -> None:
        """A port scan or a health probe would otherwise occupy an association until it timed out."""
        self.request.settimeout(self.ae.acse_timeout)
        try:
            first_byte = self.request.recv(1, socket.MSG_PEEK)
        except OSError:
            first_byte = b""
        if first_byte in (_ASSOCIATE_REQUEST, HANDSHAKE_RECORD):
            if not (objection := self._secure(offers_tls=first_byte == HANDSHAKE_RECORD)):
                super().handle()
                return
            log.warning("Turned away a connection from %s: %s.", self.client_address[0], objection)
        self.request.close()

    def _secure(self, *, offers_tls: bool) -> str | None:
        """Shake hands if the peer has begun to. Returns why it may not go on, if it may not."""
        settings = cast(Listener, self.server).settings
        if not offers_tls:
            return None if settings.tls in ("off", "allowed") else "it does not use TLS"
        if settings.tls == "off":
            return "it uses TLS, which is off"
        try:
            self.request = server_context(settings).wrap_socket(self.request, server_side=True)
        except OSError as error:
            return f"TLS failed ({failure_text(error)})"
        except InputError as error:
            return str(error).rstrip(".")
        return None

    def _create_association(self) -> Association:
        association = super()._create_association()
        # Each new socket reports its connection to the state machine, which must hear of it only once.
        association.dul.event_queue.get_nowait()
        association.dul.socket = connection = PromptSocket(association, client_socket=self.request)
        connection.tune()
        association.dimse = StoreRequests(association, cast(Listener, self.server).storage)
        return association
