"""Receiving beside Orthanc, sending beside pynetdicom's storescu, and how fast admin commands start."""

import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import psutil
from pydicom import dcmread, uid

from db.states import CaseState
from node.audit import Signature
from node.cases.views import list_cases, node_status
from node.home import Home
from node.send.store import store_files
from node.settings import DicomSettings
from node.site.destinations import add_destination
from node.site.endpoints import DimseEndpoint
from node.site.rules import add_rule
from node.site.sources import add_source
from node.terms import DestinationKind
from tests.benchmarks.measure import Row, timed
from tests.interop.peers import PEER_ENVIRONMENT, orthanc, rhonode_serve, storescp, storescu, storescu_command
from tests.node.clinic import LOOPBACK, until, write_settings

RECEIVED_SLICES = 545
SENT_SLICES = 470
ROUNDS = 3
SIGNATURE = Signature("benchmark")
RHONODE = Path(sys.executable).with_name("rhonode")


def rows(data, scratch):
    series = [_write_series(data, scratch / f"series-{number}") for number in range(ROUNDS)]
    yield (idle := _receiving(series, 1, scratch / "one-sender"))
    yield _receiving(series, 4, scratch / "four-senders")
    yield _receiving_while_busy(data, series, idle.seconds, scratch / "busy")
    yield _sending(series[0][:SENT_SLICES], scratch / "sending")
    yield from _starting(scratch / "starting")


def _write_series(data, folder):
    """Real 512 x 512 slices, uncompressed, repeated to the length of a long CT."""
    folder.mkdir(parents=True)
    sources = [dcmread(path) for path in sorted((data / "pelvis-ct").glob("*.dcm"))[:8]]
    for dataset in sources:
        dataset.decompress()
    series_uid, paths = uid.generate_uid(), []
    for index in range(RECEIVED_SLICES):
        dataset = sources[index % len(sources)]
        dataset.SeriesInstanceUID, dataset.SOPInstanceUID = series_uid, uid.generate_uid()
        dataset.InstanceNumber, dataset.ImagePositionPatient = index + 1, [0, 0, index]
        paths.append(folder / f"{index:04d}.dcm")
        dataset.save_as(paths[-1], enforce_file_format=True)
    return paths


def _intake_s(port, called, paths, senders):
    def send():
        commands = [storescu_command(port, paths[start::senders], called=called) for start in range(senders)]
        processes = [subprocess.Popen(command, env=PEER_ENVIRONMENT) for command in commands]
        if {process.wait() for process in processes} != {0}:
            raise RuntimeError(f"storescu could not send to {called}")

    # Otherwise one receiver's fsync pays for what another left unwritten.
    os.sync()
    return timed(send)[0]


@contextmanager
def _idle_node(folder, *, quiet_s=600):
    """A node whose worker has finished importing."""
    folder.mkdir(parents=True)
    write_settings(folder / "home", {"matching.quiet_s": quiet_s})
    home = Home(folder / "home")
    add_source(home, "SCANNER", LOOPBACK, SIGNATURE)
    with rhonode_serve(home.folder, folder / "serve.log") as node:
        workers = psutil.Process(node.process.pid).children()
        until(lambda: not any(worker.cpu_percent(0.3) for worker in workers))
        yield home, node


def _receiving(series, senders, folder):
    """The receivers take turns, so that the machine's changes of pace touch them alike."""
    with (
        _idle_node(folder) as (home, node),
        orthanc(folder / "orthanc") as peer,
        storescp(folder / "storescp", "--fork", "+B", "--max-pdu", 131072) as ceiling,
    ):
        receivers = (node.port, "RHONODE"), (peer.port, peer.ae_title), (ceiling.port, ceiling.ae_title)
        rounds = [[_intake_s(*receiver, paths, senders) for receiver in receivers] for paths in series]
        counts = node_status(home)["instances"], peer.get("/statistics").json()["CountInstances"]
        if set(counts) != {ROUNDS * RECEIVED_SLICES}:
            raise RuntimeError(f"the node and Orthanc indexed {counts} instances")
    seconds, peer_seconds, ceiling_s = map(median, zip(*rounds, strict=True))
    shutil.rmtree(folder)
    return Row(
        f"Receive {RECEIVED_SLICES} CT slices, {senders} sender{'s' * (senders > 1)}",
        seconds,
        "Orthanc",
        peer_seconds,
        target=2,
        note=f"Orthanc's fsync and PDU size are its defaults. storescp, with no fsync: {ceiling_s:.2f} s",
    )


def _receiving_while_busy(data, series, idle_s, folder):
    with _idle_node(folder, quiet_s=2) as (home, node):
        address = {"ae_title": "UNUSED", "host": LOOPBACK, "port": node.port}
        add_destination(home, "tps", address, SIGNATURE, kind=DestinationKind.TPS)
        for number in range(20):
            add_rule(home, {"name": f"sct-{number}", "product": "sct", "send_to": ["tps"]}, SIGNATURE)
        storescu(node.port, [data / "mr-as-scanned/STS_001"], "--propose-jls-lossless")
        until(lambda: list_cases(home, state=CaseState.RUNNING))
        seconds = median(_intake_s(node.port, "RHONODE", paths, 1) for paths in series)
        if not list_cases(home, state=CaseState.QUEUED):
            raise RuntimeError("the node ran out of cases")
    shutil.rmtree(folder)
    return Row("The same, 1 sender, while cases are processed", seconds, "itself, idle", idle_s, target=0.5)


def _sending(paths, folder):
    with storescp(folder, "--ignore") as peer:
        endpoint = DimseEndpoint(ae_title=peer.ae_title, host=LOOPBACK, port=peer.port)
        seconds, _ = timed(
            lambda: list(store_files(DicomSettings(), endpoint, paths, threading.Event())), repeats=ROUNDS
        )
        theirs = [sys.executable, "-m", "pynetdicom", "storescu"]
        start_s = _command_s([*theirs, "--help"])
        peer_seconds = _command_s([*theirs, "-cx", LOOPBACK, peer.port, *paths], repeats=1) - start_s
    note = "to DCMTK's storescp; the peer's start-up is not counted"
    return Row(
        f"Send {len(paths)} slices", seconds, "pynetdicom's storescu", peer_seconds, target=2, note=note
    )


def _starting(folder):
    Home(folder)
    imports = "import typer, rich.console, rich.table, sqlalchemy.orm; from pydantic import BaseModel"
    floor_s = _command_s([sys.executable, "-c", imports])
    for words in (["--help"], ["status"], ["rule", "list"]):
        seconds = _command_s([RHONODE, "--home", folder, *words])
        peer = "importing Typer, Rich, SQLAlchemy and pydantic"
        yield Row(f"rhonode {' '.join(words)}", seconds, peer, floor_s, target=1 / 1.5)


def _command_s(command, *, repeats=5):
    return timed(
        lambda: subprocess.run(list(map(str, command)), check=True, capture_output=True), repeats=repeats
    )[0]
