"""TLS 1.2 or later, in both directions. Each connection reads the files, so renewal needs no restart."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from conversion.errors import InputError
from node.settings import DicomSettings

HANDSHAKE_RECORD = b"\x16"


class _ClientSocket(ssl.SSLSocket):
    def do_handshake(self, block: bool = False) -> None:
        with self._noting_failure():
            super().do_handshake(block)

    def read(self, len: int = 1024, buffer: Any = None) -> bytes:
        # In TLS 1.3, a server's objection to our certificate comes after the handshake.
        with self._noting_failure():
            return super().read(len, buffer)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except ssl.SSLError as error:
            cast(ClientContext, self.context).failure = failure_text(error)
            raise


class ClientContext(ssl.SSLContext):
    """For one connection. It keeps the reason for a failure, which pynetdicom only logs."""

    sslsocket_class = _ClientSocket
    failure = ""


def client_context(settings: DicomSettings) -> ClientContext:
    """The peer's certificate must be trusted and must name its host. Ours is shown if it asks."""
    context = ClientContext(ssl.PROTOCOL_TLS_CLIENT)
    if not settings.trusted_file:
        context.load_default_certs()
    _load_files(context, settings)
    return context


def server_context(settings: DicomSettings) -> ssl.SSLContext:
    if not settings.certificate_file:
        raise InputError(f'tls = "{settings.tls}" needs a certificate. Set certificate_file under [dicom].')
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # No later connection could use a ticket, since it has a context of its own.
    context.num_tickets = 0
    if settings.tls == "mutual":
        if not settings.trusted_file:
            raise InputError('tls = "mutual" needs to know whom to trust. Set trusted_file under [dicom].')
        context.verify_mode = ssl.CERT_REQUIRED
    _load_files(context, settings)
    return context


def failure_text(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return error.verify_message.rstrip(".")
    return str(getattr(error, "reason", None) or error.strerror or "timed out").replace("_", " ").lower()


def _load_files(context: ssl.SSLContext, settings: DicomSettings) -> None:
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    if settings.certificate_file:
        with _reading(f"certificate_file {settings.certificate_file} with its key_file"):
            # Without a password, OpenSSL would ask the terminal for that of an encrypted key.
            context.load_cert_chain(settings.certificate_file, settings.key_file or None, password="")
    if settings.trusted_file:
        with _reading(f"trusted_file {settings.trusted_file}"):
            context.load_verify_locations(settings.trusted_file)


@contextmanager
def _reading(subject: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"The {subject} cannot be loaded: {failure_text(error)}. Give unencrypted PEM files."
        ) from error
