"""A disk that fills, or a database that is locked, at each stage of a patient's journey.

`python -m tests.node.endurance.faults FOLDER` fills the file system of FOLDER, which must be a small one.
"""

import os
import resource
import shutil
import sqlite3
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tests.node.clinic import Clinic, scan, until
from tests.node.endurance.kills import STAGES, await_stage, check_delivered, open_ward
from tests.node.endurance.nodes import forked_node

SMALL_DISK_BYTES = 32 * 2**20
_FAULT_S = 0.5


@contextmanager
def full_disk(home, node, *, room_bytes=0):
    assert shutil.disk_usage(home.folder).total <= SMALL_DISK_BYTES
    ballast = home.folder.parent / "ballast"
    with suppress(OSError), ballast.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(2**20))
    os.truncate(ballast, ballast.stat().st_size - room_bytes)
    yield
    ballast.unlink()


@contextmanager
def failing_writes(home, node):
    """Where no small disk can be mounted, the kernel refuses every write to a file instead."""
    limit = node.process.rlimit(resource.RLIMIT_FSIZE)
    for process in (node.process, node.worker):
        process.rlimit(resource.RLIMIT_FSIZE, (0, limit[1]))
    yield
    for process in (node.process, node.worker):
        process.rlimit(resource.RLIMIT_FSIZE, limit)


@contextmanager
def locked_database(home, node):
    with closing(sqlite3.connect(home.database_file, timeout=60)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


def ride_out(folder, fault):
    """The fault strikes once in each stage. Nobody restarts the node or retries a case."""
    settings = {"matching.quiet_s": 0.05, "dicom.min_free_disk_mb": 0}
    with Clinic(folder, settings) as clinic, forked_node(folder, idle_s=0.02, lock_wait_s=0.02) as node:
        scanner, tps = open_ward(clinic, folder.parent / "scans")
        for stage in STAGES:
            scanner.scan()
            scanner.send(node.port)
            await_stage(clinic, scanner, stage, 0)
            scanner.scan()
            with fault(clinic.home, node):
                assert scanner.send(node.port) == {"Refused: OutOfResources"}
                time.sleep(_FAULT_S)
            assert scanner.send(node.port) == set()
            check_delivered(clinic, scanner, tps)


def wait_for_room(folder):
    """There is room for the database's writes, but not for the files of a delivery."""
    settings = {"matching.quiet_s": 0, "dicom.min_free_disk_mb": 0, "processing.attempts": 1}
    with Clinic(folder, settings) as clinic:
        _, tps = open_ward(clinic, None)
        clinic.store(scan("mr_t1", slices=150))
        with full_disk(clinic.home, None, room_bytes=2**19), forked_node(folder, idle_s=0.1):
            until(lambda: clinic.alerts() == ["disk"])
            (folder.parent / "ballast").write_bytes(b"")
            clinic.await_state("delivered")
        assert tps.series_sizes() == [150]


if __name__ == "__main__":
    wait_for_room(Path(sys.argv[1]) / "first")
    ride_out(Path(sys.argv[1]) / "home", full_disk)
