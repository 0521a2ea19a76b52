"""A node with the light pipeline, in a process of its own that starts in milliseconds."""

import multiprocessing
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from unittest.mock import patch

import psutil

from db.database import LOCK_WAIT_S
from node.home import Home
from node.matching.matcher import Matcher
from node.server import Node
from tests.node.clinic import until
from tests.node.light_pipeline import LightPipeline


@dataclass
class ForkedNode:
    port: int
    process: psutil.Process
    worker: psutil.Process
    matching_cpu_s: object


@contextmanager
def forked_node(folder, *, idle_s, lock_wait_s=LOCK_WAIT_S):
    """It is killed when the block ends. `idle_s` is how long its threads wait between looks for work."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "tests.interop.peers"])
    (ours, theirs), matching_cpu_s = context.Pipe(), context.RawValue("d")
    child = context.Process(target=_serve, args=(folder, idle_s, lock_wait_s, theirs, matching_cpu_s))
    child.start()
    theirs.close()
    try:
        port, process = ours.recv(), psutil.Process(child.pid)
        (worker,) = process.children()
        yield ForkedNode(port, process, worker, matching_cpu_s)
    finally:
        child.kill()
        child.join()
    until(lambda: not is_alive(worker))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def _serve(folder, idle_s, lock_wait_s, connection, matching_cpu_s):
    step, fork = Matcher.step, multiprocessing.get_context("fork")

    def timed_step(matcher):
        start = time.thread_time()
        if matched := step(matcher):
            matching_cpu_s.value += time.thread_time() - start
        return matched

    with (
        patch("node.server._IDLE_S", idle_s),
        patch("node.server._PAUSE_AFTER_FAULT_S", idle_s),
        patch("node.work.dispatcher._PAUSE_WHEN_FULL_S", idle_s),
        patch("db.database.LOCK_WAIT_S", lock_wait_s),
        patch("node.work.process._NICENESS", 0),
        patch("node.records.log"),
        patch("multiprocessing.get_context", lambda _: fork),
        patch.object(Matcher, "step", timed_step),
        Node(Home(folder), 0, pipeline=LightPipeline()) as node,
    ):
        connection.send(node.port)
        multiprocessing.parent_process().join()
