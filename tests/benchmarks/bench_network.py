"""Receiving beside Orthanc, sending beside pynetdicom's storescu, and how fast admin commands start."""

import os
import shutil
import sys
from statistics import median

import numpy as np
import psutil

from db.states import CaseState
from node.cases.views import list_cases, node_status
from node.home import Home
from node.site.destinations import add_destination
from node.site.rules import add_rule
from node.terms import DestinationKind
from tests.benchmarks.measure import Row, rhonode, run, timed
from tests.benchmarks.nodes import SIGNATURE, idle_node, intake_s, sending_s
from tests.benchmarks.series import write_series
from tests.interop.peers import orthanc, storescp, storescu
from tests.node.clinic import LOOPBACK, until

RECEIVED_SLICES = 545
SENT_SLICES = 470
ROUNDS = 5


def rows(data, scratch):
    series = [write_series(data, scratch / f"series-{number}", RECEIVED_SLICES) for number in range(ROUNDS)]
    yield (idle := _receiving(series, 1, scratch / "one-sender"))
    yield _receiving(series, 4, scratch / "four-senders")
    yield _receiving_while_busy(data, series, idle.seconds, scratch / "busy")
    yield _sending(series[0][:SENT_SLICES], scratch / "sending")
    yield from _starting(scratch / "starting")


def _receiving(series, senders, folder):
    """The receivers take turns, so that the machine's changes of pace touch them alike."""
    with (
        idle_node(folder) as (home, node),
        orthanc(folder / "orthanc") as peer,
        storescp(folder / "storescp", "--fork", "+B", "--max-pdu", 131072) as ceiling,
    ):
        rounds = [
            (
                *_intake_and_cpu_s(node, paths, senders),
                *(intake_s(one.port, paths, called=one.ae_title, senders=senders) for one in (peer, ceiling)),
            )
            for paths in series
        ]
        counts = node_status(home)["instances"], peer.get("/statistics").json()["CountInstances"]
        if set(counts) != {ROUNDS * RECEIVED_SLICES}:
            raise RuntimeError(f"the node and Orthanc indexed {counts} instances")
    seconds, node_cpu_s, senders_cpu_s, peer_seconds, ceiling_s = map(median, zip(*rounds, strict=True))
    shutil.rmtree(folder)
    return Row(
        f"Receive {RECEIVED_SLICES} CT slices, {senders} sender{'s' * (senders > 1)}",
        seconds,
        "Orthanc",
        peer_seconds,
        target=2,
        note=f"storescp, with no fsync: {ceiling_s:.2f} s. "
        f"CPU time: the node {node_cpu_s:.2f} s, storescu {senders_cpu_s:.2f} s",
    )


def _intake_and_cpu_s(node, paths, senders):
    """The wall time, the node's CPU time and the senders'."""

    def spent_s():
        return np.array([sum(psutil.Process(node.process.pid).cpu_times()[:2]), sum(os.times()[2:4])])

    before_s = spent_s()
    return intake_s(node.port, paths, senders=senders), *(spent_s() - before_s)


def _receiving_while_busy(data, series, idle_s, folder):
    with idle_node(folder, quiet_s=2) as (home, node):
        address = {"ae_title": "UNUSED", "host": LOOPBACK, "port": node.port}
        add_destination(home, "tps", address, SIGNATURE, kind=DestinationKind.TPS)
        for number in range(40):
            add_rule(home, {"name": f"sct-{number}", "product": "sct", "send_to": ["tps"]}, SIGNATURE)
        storescu(node.port, [data / "mr-as-scanned/STS_001"], "--propose-jls-lossless")
        until(lambda: list_cases(home, state=CaseState.RUNNING))
        seconds = median(intake_s(node.port, paths) for paths in series)
        if not list_cases(home, state=CaseState.QUEUED):
            raise RuntimeError("the node ran out of cases")
    shutil.rmtree(folder)
    return Row("The same, 1 sender, while cases are processed", seconds, "itself, idle", idle_s, target=0.5)


def _sending(paths, folder):
    with storescp(folder, "--ignore") as peer:
        seconds = median(sending_s(paths, peer) for _ in range(ROUNDS))
        theirs = [sys.executable, "-m", "pynetdicom", "storescu"]
        start_s = timed(lambda: run(*theirs, "--help"), repeats=3)[0]
        peer_seconds = timed(lambda: run(*theirs, "-cx", LOOPBACK, peer.port, *paths))[0] - start_s
    note = "to DCMTK's storescp; the peer's start-up is not counted"
    return Row(
        f"Send {len(paths)} slices", seconds, "pynetdicom's storescu", peer_seconds, target=2, note=note
    )


def _starting(folder):
    Home(folder)
    imports = "import typer, rich.console, rich.table, sqlalchemy.orm; from pydantic import BaseModel"
    peer = "importing Typer, Rich, SQLAlchemy and pydantic"
    for words in (["--help"], ["status"], ["rule", "list"]):
        rounds = [
            (rhonode(folder, *words), timed(lambda: run(sys.executable, "-c", imports))[0]) for _ in range(7)
        ]
        cost, floor_s = map(median, zip(*rounds, strict=True))
        yield cost.row(f"`rhonode {' '.join(words)}`", peer, floor_s, target=1 / 1.5)
