"""The DICOM server: C-ECHO, C-STORE and storage commitment, for registered senders only."""

import logging
import threading
from typing import cast

from pydicom import uid
from pynetdicom import evt
from pynetdicom.events import Event

from conversion.dicom.encoded import LOSSLESS_SYNTAXES
from conversion.dicom.header import SCAN_CLASSES
from conversion.errors import InputError
from node.commitment.asking import take_report
from node.commitment.giving import Committer
from node.home import Home
from node.network.tls import server_context
from node.network.transport import COMMITMENT, UNCOMPRESSED, VERIFICATION, Entity, socket_of
from node.receive.cut_off import mark_cut_off
from node.receive.listener import Connection, Listener
from node.receive.storage import Storage
from node.receive.transfers import StoreRequests
from node.settings import DicomSettings
from node.site.sources import find_source

log = logging.getLogger(__name__)

# Lossy images are taken from a sender that offers nothing else, so that their case can say why it is held.
TRANSFER_SYNTAXES = (
    *LOSSLESS_SYNTAXES,
    uid.JPEG2000,
    uid.HTJ2K,
    uid.JPEGLSNearLossless,
    uid.JPEGExtended12Bit,
)

# Result, source and reason of an A-ASSOCIATE-RJ, PS3.8 9.3.4.
_UNKNOWN_CALLER = (1, 1, 3)
_TRY_LATER = (2, 3, 1)
# The state of PS3.8 9.2 in which neither side has asked to end the association.
_ESTABLISHED = "Sta6"


class Receiver:
    def __init__(self, home: Home, settings: DicomSettings) -> None:
        self._home = home
        if settings.tls != "off":
            # A fault in the certificates should stop the node now, not at the first sender.
            server_context(settings)
        self._committer = Committer(home, settings)
        self._entity = Entity(settings.ae_title, timeout_s=settings.timeout_s)
        self._entity.require_called_aet = True
        self._entity.maximum_associations = settings.max_associations
        self._entity.add_supported_context(VERIFICATION)
        # A scanner asks as the user of this service. An archive that reports to us is its provider.
        self._entity.add_supported_context(COMMITMENT, list(UNCOMPRESSED), scu_role=True, scp_role=True)
        for sop_class in SCAN_CLASSES:
            self._entity.add_supported_context(sop_class, list(TRANSFER_SYNTAXES))
        try:
            server = self._entity.make_server(
                (settings.host, settings.port),
                evt_handlers=[
                    (evt.EVT_REQUESTED, self._admit),
                    (evt.EVT_REJECTED, _log_rejection),
                    (evt.EVT_CONN_CLOSE, _finish, [home]),
                    (evt.EVT_N_ACTION, self._committer.take_request),
                    (evt.EVT_N_EVENT_REPORT, take_report, [home]),
                ],
                server_class=Listener,
                request_handler=Connection,
            )
        except OSError as error:
            raise InputError(
                f"Cannot listen on {settings.host} port {settings.port}: {error.strerror}. "
                f"Give another --port, or change [dicom] in {home.settings_file}."
            ) from error
        self._server = cast(Listener, server)
        self._server.storage = Storage(home)
        self._server.settings = settings
        # The server takes itself off this list when it shuts down.
        self._entity._servers.append(self._server)
        self.port: int = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.1,), name="listener", daemon=True).start()

    def close(self) -> None:
        """An object that is being stored is finished first. Senders are then cut off, and will resend."""
        self._server.shutdown()
        associations = self._server.active_associations
        for association in associations:
            socket_of(association).hang_up()
        for association in associations:
            if association.dul.is_alive():
                association.dul.join()
        self._server.storage.close()
        self._committer.close()

    def _admit(self, event: Event) -> None:
        association = event.assoc
        title = association.requestor.primitive.calling_ae_title  # type: ignore[union-attr]
        address = association.requestor.address
        # pynetdicom goes on with the association if this handler raises, so nothing may escape it.
        try:
            if find_source(self._home, title, address):
                return
            log.warning(
                "Turned away %r at %s, which `rhonode source add` has not registered.", title, address
            )
            rejection = _UNKNOWN_CALLER
        except Exception:
            log.exception("The sources could not be read.")
            rejection = _TRY_LATER
        association.acse.send_reject(*rejection)
        association.kill()


def _log_rejection(event: Event) -> None:
    request, answer = event.assoc.requestor.primitive, event.assoc.acceptor.primitive
    if request and answer:
        log.warning(
            "Turned away %r, which called %r: %s.",
            request.calling_ae_title,
            request.called_ae_title,
            answer.reason_str,
        )


def _finish(event: Event, home: Home) -> None:
    requests = cast(StoreRequests, event.assoc.dimse)
    requests.drop_unfinished()
    if requests.stored_count:
        log.info("Stored %d objects from %r.", requests.stored_count, event.assoc.requestor.ae_title)
        if not requests.is_last_stored or event.assoc.dul.state_machine.current_state == _ESTABLISHED:
            mark_cut_off(home, requests.last_stored_at, sop_instance_uid=requests.last_stored_uid)
    # A connection that ends within its request would keep its place until the request timed out.
    if event.assoc.requestor.primitive is None:
        event.assoc.dul.to_user_queue.put(None)  # type: ignore[arg-type]
