"""An application entity whose sockets wake on data, read in large blocks and never wait for ever."""

import select
import socket
import threading
from contextlib import suppress
from ssl import SSLContext, SSLSocket
from typing import cast

from pydicom import uid
from pynetdicom import AE, _config, evt
from pynetdicom.association import Association
from pynetdicom.transport import AddressInformation, AssociationSocket

from conversion.export.encoding import IMPLEMENTATION_CLASS_UID, IMPLEMENTATION_VERSION

VERIFICATION = "1.2.840.10008.1.1"
COMMITMENT = "1.2.840.10008.1.20.1"
# Every peer must take the second. The first keeps the types of private attributes.
UNCOMPRESSED = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
MAX_PDU_BYTES = 2**20
# Some peers exceed the size that we announce. None does by this much.
_LARGEST_READ_BYTES = 64 * MAX_PDU_BYTES
_CONNECT_TIMEOUT_S = 10.0
# In these states of PS3.8 9.2 the next move is usually the peer's. Ours waits at most this long.
_LISTENING_STATES = ("Sta2", "Sta6")
_LISTEN_MS = 20

# The standard handlers format every PDU for a debug log, and those lines can hold patient data.
_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False


class PromptSocket(AssociationSocket):
    """pynetdicom's own socket is polled between sleeps, and read 4 kB at a time."""

    def __init__(
        self,
        assoc: Association,
        client_socket: socket.socket | None = None,
        address: AddressInformation | None = None,
    ) -> None:
        super().__init__(assoc, client_socket, address)
        # OpenSSL lets only one thread at a time use a connection.
        self._in_use = threading.Lock()
        self._drop_buffer()
        # An association is a cycle of references, and so outlives its connection by a long time.
        assoc.bind(evt.EVT_CONN_CLOSE, lambda _: self._drop_buffer())

    def tune(self) -> None:
        """Call this once connected."""
        self._connection.settimeout(self.assoc.network_timeout)
        self._connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    @property
    def ready(self) -> bool:
        connection = self.socket
        if connection is None or not self._is_connected:
            return False
        if self._start < self._end or (isinstance(connection, SSLSocket) and connection.pending()):
            return True
        listening = (
            self.event_queue.empty() and self.assoc.dul.state_machine.current_state in _LISTENING_STATES
        )
        poller = select.poll()
        try:
            poller.register(connection, select.POLLIN)
        except ValueError:
            # Another thread has closed it. The read that follows reports that to the state machine.
            return True
        return bool(poller.poll(_LISTEN_MS if listening else 0))

    def recv(self, nr_bytes: int) -> bytearray:
        """Fewer bytes than asked for tell pynetdicom that the connection is lost."""
        try:
            return bytearray(self.read(nr_bytes))
        except OSError:
            return bytearray()

    def read(self, count: int) -> memoryview:
        """The next bytes, valid until the next read."""
        content = self.peek(count)
        self._start += count
        return content

    def peek(self, count: int) -> memoryview:
        """Takes all that has come, since each call to the system passes the interpreter to another sender."""
        if self._start == self._end or self._start + count > len(self._buffer):
            self._make_room(count)
        while self._end < self._start + count:
            with self._in_use:
                if hasattr(socket, "TCP_QUICKACK"):
                    # A peer without TCP_NODELAY would wait 40 ms a message for our delayed acknowledgement.
                    self._connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
                if not (received := self._connection.recv_into(self._buffer[self._end :])):
                    raise ConnectionError("the connection was lost")
            self._end += received
        return self._buffer[self._start : self._start + count]

    def send(self, bytestream: bytes) -> None:
        with self._in_use:
            super().send(bytestream)

    def send_all(self, content: bytes) -> None:
        """Write whole PDUs from the calling thread, at the pace of the peer."""
        with self._in_use:
            self._connection.sendall(content)

    def hang_up(self) -> None:
        """End the connection from any thread, even while another is blocked on it."""
        with suppress(OSError):
            # A TLS socket's own method drops the encryption first, while another thread may be writing.
            socket.socket.shutdown(self._connection, socket.SHUT_RDWR)

    def _drop_buffer(self) -> None:
        self._buffer = memoryview(bytearray())
        self._start = self._end = 0

    def _make_room(self, count: int) -> None:
        if count > _LARGEST_READ_BYTES:
            raise ConnectionError("the peer announced a PDU that is far too large")
        unread = self._buffer[self._start : self._end]
        if count > len(self._buffer):
            self._buffer = memoryview(bytearray(max(count, MAX_PDU_BYTES)))
        self._start, self._end = 0, len(unread)
        self._buffer[: self._end] = unread

    def _shutdown_socket(self) -> None:
        # The base class leaves the descriptor open when the peer has already reset the connection.
        self.hang_up()
        if connection := self.socket:
            connection.close()

    @property
    def _connection(self) -> socket.socket:
        if (connection := self.socket) is None:
            raise ConnectionError("the connection is closed")
        return connection


def socket_of(association: Association) -> PromptSocket:
    return cast(PromptSocket, association.dul.socket)


def uses_tls(association: Association) -> bool:
    return isinstance(socket_of(association).socket, SSLSocket)


class Entity(AE):
    def __init__(self, ae_title: str, *, timeout_s: float) -> None:
        super().__init__(ae_title)
        self.implementation_class_uid = IMPLEMENTATION_CLASS_UID
        self.implementation_version_name = IMPLEMENTATION_VERSION
        self.maximum_pdu_size = MAX_PDU_BYTES
        self.network_timeout = self.dimse_timeout = timeout_s
        self.connection_timeout = self.acse_timeout = min(timeout_s, _CONNECT_TIMEOUT_S)

    def _create_socket(
        self, assoc: Association, address: AddressInformation, tls_args: tuple[SSLContext, str] | None
    ) -> PromptSocket:
        connection = PromptSocket(assoc, address=address)
        connection.tls_args = tls_args
        return connection
