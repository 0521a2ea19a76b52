"""The node as a process: one to a home, and safe to kill."""

import random
import re
import socket
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

from conversion.errors import InputError
from node.commissioning.models import approve_model
from node.server import Node, is_running
from tests.interop.peers import running
from tests.node.clinic import LOOPBACK, PHYSICIST, as_scanner, contexts_for, scan, until
from tests.node.light_pipeline import LightPipeline

SERVE = """
import pathlib, sys, threading
from node.home import Home
from node.server import Node, is_running
from tests.node.light_pipeline import LightPipeline
with Node(Home(pathlib.Path(sys.argv[1])), 0, pipeline=LightPipeline()) as node:
    print("port", node.port, flush=True)
    threading.Event().wait()
"""


def test_a_second_node_on_one_home_is_refused_until_the_first_stops(clinic):
    with clinic.serving(), pytest.raises(InputError, match="already running"):
        Node(clinic.home, 0, pipeline=LightPipeline()).__enter__()
    with clinic.serving():
        assert is_running(clinic.home)
        clinic.send(scan("ct", slices=1))
    assert not is_running(clinic.home)


def test_a_port_in_use_is_named_and_leaves_nothing_running(clinic):
    threads = threading.active_count()
    with socket.create_server((LOOPBACK, 0)) as taken, pytest.raises(InputError, match="Give another --port"):
        Node(clinic.home, taken.getsockname()[1], pipeline=LightPipeline()).__enter__()
    assert threading.active_count() <= threads


def test_a_logged_fault_does_not_quote_what_may_be_a_name():
    code = """
import logging, node.monitoring.logs
node.monitoring.logs.start_logging(as_json=False)
for error in (ValueError("Doe" + "^Jane"), OSError("No space left")):
    logging.error("A step failed.", exc_info=error)
"""
    log = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert ("ValueError" in log, "Doe^Jane" in log, "No space left" in log) == (True, False, True)


def test_kill_9_at_any_stage_loses_nothing_and_each_delivery_has_one_set_of_uids(clinic, tmp_path):
    approve_model(clinic.home, "light-sct", PHYSICIST)
    tps, chance = clinic.peer("tps"), random.Random(7)
    clinic.rule()
    unsent = [dataset for number in range(3) for dataset in scan("mr_t1", PatientID=f"P{number}")]

    def receive(port, process):
        association, goal = as_scanner(port, contexts_for(unsent)), chance.randrange(5, 25)
        killer = threading.Timer(chance.uniform(0, 0.005), process.kill)
        for count in range(len(unsent)):
            if count == goal:
                killer.start()
            if not association.is_established or association.send_c_store(unsent[0]).get("Status") != 0:
                break
            unsent.pop(0)

    def work(port, process):
        clinic.port = port
        clinic.send(unsent)
        until(lambda: any(case["state"] in ("running", "sending") for case in clinic.cases()))

    def deliver(port, process):
        tps.script = [*[0] * chance.randrange(3, 12), lambda event: process.kill() or 0]
        process.wait(60)

    for stage in (receive, work, deliver, deliver):
        command, log = [sys.executable, "-c", SERVE, clinic.home.folder], tmp_path / "log"
        with running(command, log, cwd=Path(__file__).parents[2]) as process:
            port = until(lambda log=log: re.search(r"port (\d+)\n", log.read_text()))[1]
            children = psutil.Process(process.pid).children()
            stage(int(port), process)
            process.kill()
        until(lambda children=children: not any(map(is_alive, children)))
        assert clinic.instance_count() >= 45 - len(unsent)

    clinic.serve()
    for case_id in (1, 2, 3):
        clinic.await_state("delivered", case_id, versions=1)
    assert clinic.instance_count() == 45
    assert tps.series_sizes() == [15] * 3
    assert len(tps.offered) > 45


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
