"""`rhonode serve` with a sender registered, and the time that a transfer to or from it takes."""

import os
import subprocess
import threading
from contextlib import contextmanager

import psutil

from node.audit import Signature
from node.home import Home
from node.send.store import store_files
from node.settings import DicomSettings
from node.site.endpoints import DimseEndpoint
from node.site.sources import add_source
from tests.benchmarks.measure import timed
from tests.interop.peers import PEER_ENVIRONMENT, rhonode_serve, storescu_command
from tests.node.clinic import LOOPBACK, until, write_settings

SIGNATURE = Signature("benchmark", "Timing only.")


@contextmanager
def idle_node(folder, *, quiet_s=600):
    """A node whose worker has finished importing."""
    folder.mkdir(parents=True)
    write_settings(folder / "home", {"matching.quiet_s": quiet_s, "delivery.settle_s": 0})
    home = Home(folder / "home")
    add_source(home, "SCANNER", LOOPBACK, SIGNATURE)
    with rhonode_serve(home.folder, folder / "serve.log") as node:
        workers = psutil.Process(node.process.pid).children()
        until(lambda: not any(worker.cpu_percent(0.3) for worker in workers))
        yield home, node


def intake_s(port, paths, *, called="RHONODE", senders=1):
    def send():
        commands = [storescu_command(port, paths[start::senders], called=called) for start in range(senders)]
        processes = [subprocess.Popen(command, env=PEER_ENVIRONMENT) for command in commands]
        if {process.wait() for process in processes} != {0}:
            raise RuntimeError(f"storescu could not send to {called}")

    # Otherwise one receiver's fsync pays for what another left unwritten.
    os.sync()
    return timed(send)[0]


def sending_s(paths, peer):
    endpoint = DimseEndpoint(ae_title=peer.ae_title, host=LOOPBACK, port=peer.port)
    return timed(lambda: list(store_files(DicomSettings(), endpoint, paths, threading.Event())))[0]
