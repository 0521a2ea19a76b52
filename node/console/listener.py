"""The console's port and certificate, checked before anything starts."""

import socket
import ssl
from ipaddress import ip_address

from conversion.errors import InputError
from node.home import Home


def tls_files(home: Home) -> tuple[str, str] | None:
    """The certificate and its key, once they are shown to be a pair. None if the console speaks HTTP."""
    settings = home.settings.console
    if not (settings.certificate_file or settings.key_file):
        if not (is_loopback(settings.host) or settings.allow_plain_http):
            raise InputError(
                f"console.host is {settings.host!r}, so passwords and images would cross the network "
                f"unencrypted. Set console.certificate_file and console.key_file in {home.settings_file}."
            )
        return None
    certificate, key = settings.certificate_file, settings.key_file
    try:
        # Without a password, OpenSSL would wait for one on the terminal.
        ssl.create_default_context(ssl.Purpose.CLIENT_AUTH).load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise InputError(
            f"The console cannot use the certificate {certificate!r} with the key "
            f"{key!r}: {error.strerror}. Give it a readable PEM certificate and its "
            "unencrypted key."
        ) from error
    return certificate, key


def listen(host: str, port: int, *, setting: str) -> socket.socket:
    """`setting` is the table of the settings that holds this address."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {host} port {port}: {error}. "
            f"Stop the program that has the port, or change {setting}.host or {setting}.port."
        ) from error


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
