"""DCMTK, Orthanc and `rhonode serve` as processes on loopback, each stopped when its block ends."""

import json
import os
import re
import socket
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import requests
from pydicom import dcmread

from tests.node.clinic import LOOPBACK, until
from tests.programs import RHONODE, program

# Without it, DCMTK and Orthanc wait for a delayed acknowledgement after every slice.
PEER_ENVIRONMENT = os.environ | {"TCP_NODELAY": "1"}


def free_port():
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, log, **options):
    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=subprocess.STDOUT, **options
        )
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def echoscu(port, *options, called, title="SCANNER"):
    command = [program("echoscu"), "-aet", title, "-aec", called, *map(str, options), LOOPBACK, str(port)]
    return subprocess.run(command, env=PEER_ENVIRONMENT, capture_output=True, text=True)


def storescu_command(port, paths, *options, called="RHONODE"):
    command = [program("storescu"), "-aet", "SCANNER", "-aec", called, "+sd", "+r", *options]
    return [*command, LOOPBACK, str(port), *map(str, paths)]


def storescu(port, paths, *options, called="RHONODE"):
    command = storescu_command(port, paths, *options, called=called)
    subprocess.run(command, env=PEER_ENVIRONMENT, check=True)


def _await_echo(process, port, title, log, *options):
    until(lambda: process.poll() is not None or echoscu(port, *options, called=title).returncode == 0)
    assert process.poll() is None, log.read_text()


@dataclass
class Storescp:
    port: int
    folder: Path
    ae_title: str = "STORESCP"

    def datasets(self):
        return [dcmread(path) for path in self.folder.iterdir()]


@contextmanager
def storescp(folder, *options, echo_options=()):
    peer = Storescp(free_port(), folder / "received")
    peer.folder.mkdir(parents=True)
    command = [program("storescp"), "-od", peer.folder, *options, peer.port]
    with running(command, folder / "storescp.log", env=PEER_ENVIRONMENT) as process:
        _await_echo(process, peer.port, peer.ae_title, folder / "storescp.log", *echo_options)
        yield peer


@dataclass
class Orthanc:
    port: int
    url: str
    ae_title: str = "ORTHANC"
    login: tuple[str, str] | None = None

    def call(self, method, path, **content):
        with requests.Session() as session:
            session.trust_env, session.auth = False, self.login
            response = session.request(method, self.url + path, timeout=60, **content)
        response.raise_for_status()
        return response

    def get(self, path):
        return self.call("GET", path)

    def upload(self, datasets):
        for dataset in datasets:
            dataset.save_as(content := BytesIO(), enforce_file_format=True)
            self.call("POST", "/instances", data=content.getvalue())

    def register_node(self, port, **options):
        self.call(
            "PUT", "/modalities/node", json={"AET": "RHONODE", "Host": LOOPBACK, "Port": port} | options
        )

    def datasets(self):
        names = self.get("/instances").json()
        return [dcmread(BytesIO(self.get(f"/instances/{name}/file").content)) for name in names]


@contextmanager
def orthanc(folder, *, echo_options=(), **configuration):
    folder.mkdir(parents=True)
    http_port = free_port()
    peer = Orthanc(free_port(), f"http://{LOOPBACK}:{http_port}")
    settings = {
        "StorageDirectory": str(folder),
        "IndexDirectory": str(folder),
        "DicomAet": peer.ae_title,
        "DicomPort": peer.port,
        "HttpPort": http_port,
        "RemoteAccessAllowed": False,
    }
    (folder / "orthanc.json").write_text(json.dumps(settings | configuration))
    command = [program("Orthanc"), folder / "orthanc.json"]
    with running(command, folder / "orthanc.log", env=PEER_ENVIRONMENT) as process:
        until(
            lambda: (
                process.poll() is not None or "Orthanc has started" in (folder / "orthanc.log").read_text()
            )
        )
        _await_echo(process, peer.port, peer.ae_title, folder / "orthanc.log", *echo_options)
        yield peer


def make_certificate(folder, name, *, address=LOOPBACK):
    """A self-signed certificate and its key, as NAME.crt and NAME.key."""
    request = f"req -x509 -newkey rsa:2048 -nodes -keyout {name}.key -out {name}.crt -subj /CN={name}"
    command = [program("openssl"), *request.split(), "-addext", f"subjectAltName=IP:{address}"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


@dataclass
class Serving:
    port: int
    process: subprocess.Popen
    log: Path


@contextmanager
def rhonode_serve(home_folder, log):
    command = [
        RHONODE,
        "serve",
        "--port",
        0,
        "--console-port",
        0,
        "--home",
        home_folder,
    ]
    with running(command, log) as process:
        until(lambda: process.poll() is not None or "is listening" in log.read_text())
        assert process.poll() is None, log.read_text()
        yield Serving(int(re.search(r"listening on \S+ port (\d+)", log.read_text())[1]), process, log)
