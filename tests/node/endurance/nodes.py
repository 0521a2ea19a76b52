"""A node with the light pipeline, in a process of its own that starts in milliseconds."""

import multiprocessing
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from unittest.mock import patch

import psutil

from db.database import LOCK_WAIT_S
from node.home import Home
from node.server import Node
from tests.node.clinic import until
from tests.node.light_pipeline import LightPipeline


@dataclass
class ForkedNode:
    port: int
    process: psutil.Process
    worker: psutil.Process


@contextmanager
def forked_node(folder, *, idle_s, lock_wait_s=LOCK_WAIT_S):
    """It is killed when the block ends. `idle_s` is how long its threads wait between looks for work."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "tests.interop.peers"])
    ours, theirs = context.Pipe()
    child = context.Process(target=_serve, args=(folder, idle_s, lock_wait_s, theirs))
    child.start()
    theirs.close()
    try:
        port, process = ours.recv(), psutil.Process(child.pid)
        (worker,) = process.children()
        yield ForkedNode(port, process, worker)
    finally:
        child.kill()
        child.join()
    until(lambda: not is_alive(worker))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def _serve(folder, idle_s, lock_wait_s, connection):
    fork = multiprocessing.get_context("fork")
    with (
        patch("node.server._IDLE_S", idle_s),
        patch("node.server._PAUSE_AFTER_FAULT_S", idle_s),
        patch("node.work.dispatcher._PAUSE_WHEN_FULL_S", idle_s),
        patch("db.database.LOCK_WAIT_S", lock_wait_s),
        patch("node.work.process._NICENESS", 0),
        patch("node.alerts.log"),
        patch("multiprocessing.get_context", lambda _: fork),
        Node(Home(folder), 0, pipeline=LightPipeline()) as node,
    ):
        connection.send(node.port)
        multiprocessing.parent_process().join()
