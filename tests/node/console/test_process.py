"""The console on a real port."""

import multiprocessing
import socket
import ssl
import subprocess

import httpx2
import pytest

from conversion.errors import InputError
from node.console.listener import tls_files
from node.console.process import Console
from node.console.roles import UserRole
from node.console.users import add_user
from tests.node.clinic import LOOPBACK, PHYSICIST
from tests.node.console.visitors import PASSWORD
from tests.programs import program

TLS = {"console.certificate_file": '"console.crt"', "console.key_file": '"console.key"'}


def test_it_speaks_tls_keeps_its_cookie_to_that_and_outlives_a_crash(open_clinic):
    home = open_clinic(TLS).home
    request = (
        "req -x509 -newkey ed25519 -nodes -keyout console.key -out console.crt -subj /CN=rhonode -addext"
    )
    command = [program("openssl"), *request.split(), f"subjectAltName=IP:{LOOPBACK}"]
    subprocess.run(command, cwd=home.folder, check=True, capture_output=True)
    add_user(home, "ada", UserRole.VIEWER, PASSWORD, PHYSICIST)
    trust = ssl.create_default_context(cafile=home.folder / "console.crt")
    with Console(home, 0) as console:
        options = {"verify": trust, "trust_env": False, "timeout": 120}
        login = httpx2.post(f"{console.url}/login", data={"name": "ada", "password": PASSWORD}, **options)
        assert {"Secure", "HttpOnly", "SameSite=lax"} <= set(login.headers["Set-Cookie"].split("; "))
        (process,) = (one for one in multiprocessing.active_children() if one.name == "rhonode-console")
        process.kill()
        multiprocessing.connection.wait([process.sentinel])
        assert httpx2.get(f"{console.url}/health", **options).json()["status"] == "ok"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"console.host": '"0.0.0.0"'}, "unencrypted"), (TLS, "cannot use the certificate")],
)
def test_it_does_not_fall_back_on_plain_http(open_clinic, settings, cause):
    with pytest.raises(InputError, match=cause):
        Console(open_clinic(settings).home, 0)


def test_a_site_may_allow_plain_http(open_clinic):
    assert (
        tls_files(open_clinic({"console.host": '"0.0.0.0"', "console.allow_plain_http": "true"}).home) is None
    )


def test_a_port_in_use_is_refused_with_the_setting_to_change(clinic):
    with socket.create_server((LOOPBACK, 0)) as taken, pytest.raises(InputError, match=r"console\.port"):
        Console(clinic.home, taken.getsockname()[1]).__enter__()
