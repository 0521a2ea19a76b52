"""The node as a process: one to a home."""

import socket
import threading

import pytest

from conversion.errors import InputError
from node.lock import is_running
from node.server import Node
from tests.node.clinic import LOOPBACK, scan
from tests.node.light_pipeline import LightPipeline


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
