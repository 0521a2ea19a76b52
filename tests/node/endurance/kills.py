"""Kills a busy node again and again: `python -m tests.node.endurance.kills [KILLS] [SEED]`."""

import random
import re
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen
from tempfile import TemporaryDirectory

import psutil
from pydicom import dcmread
from sqlalchemy import select, text

from db.schema.cases import Case, Delivery
from db.schema.images import Instance
from node.commissioning.models import approve_model
from tests.dicom_files import save
from tests.interop.peers import PEER_ENVIRONMENT, storescu_command
from tests.node.clinic import PHYSICIST, Clinic, scan, until
from tests.node.endurance.nodes import forked_node

# One fewer is below the rule's minimum extent, so a series that a kill cuts short makes no result.
SLICES = 15
STAGES = ("receiving", "processing", "exporting", "sending")
_IDLE_S = 0.02


class Scanner:
    """DCMTK's storescu. It keeps each slice until that is acknowledged, as a real scanner does."""

    def __init__(self, folder):
        self.unsent, self.acknowledged, self.patients, self._folder = {}, {}, 0, folder

    def scan(self):
        self.patients += 1
        series = scan("mr_t1", slices=SLICES, PatientID=f"P{self.patients}")
        self.unsent |= zip(map(str, save(series, self._folder)), series, strict=True)

    def send(self, port):
        """Returns the answers other than Success."""
        refusals, command = set(), storescu_command(port, self.unsent, "--verbose", "--no-halt")
        with Popen(command, env=PEER_ENVIRONMENT, stdout=PIPE, stderr=STDOUT, text=True) as storescu:
            for line in storescu.stdout:
                if sending := re.search(r"Sending file: (.+)", line):
                    path = sending[1]
                elif "Store Response (Success)" in line:
                    dataset = self.unsent.pop(path)
                    self.acknowledged[dataset.SOPInstanceUID] = dataset
                elif answer := re.search(r"Store Response \((.+)\)", line):
                    refusals.add(answer[1])
        return refusals


def open_ward(clinic, scratch):
    approve_model(clinic.home, "light-sct", PHYSICIST)
    tps = clinic.peer("tps")
    clinic.rule()
    return Scanner(scratch), tps


def check_stored(home, datasets):
    with home.reading() as session:
        assert session.scalar(text("PRAGMA quick_check")) == "ok"
        paths = dict(session.execute(select(Instance.sop_instance_uid, Instance.path)).all())
    for dataset in datasets:
        assert dcmread(home.folder / paths[dataset.SOPInstanceUID]) == dataset


def check_delivered(clinic, scanner, tps):
    until(lambda: Counter(case["state"] for case in clinic.cases()) == {"delivered": scanner.patients}, 300)
    assert len(scanner.acknowledged) == clinic.instance_count() == SLICES * scanner.patients
    check_stored(clinic.home, scanner.acknowledged.values())
    series = Counter((one.PatientID, one.SeriesInstanceUID) for one in tps.stored.values())
    assert sorted(series.values()) == [SLICES] * scanner.patients
    assert len({patient_id for patient_id, _ in series}) == scanner.patients


def stages_under_way(home):
    with home.reading() as session:
        running = session.scalars(select(Case.state).filter_by(state="running")).all()
        deliveries = session.execute(select(Delivery.state, Delivery.started_at).filter_by(delivered_at=None))
        started = {str(state) for state, started_at in deliveries if started_at or state == "exporting"}
    return started | ({"processing"} if running else set())


def kill_repeatedly(folder, kills, seed):
    """Each kill comes a random time after a random stage has begun. Returns what they interrupted."""
    chance, tally = random.Random(seed), Counter()
    with Clinic(folder, {"matching.quiet_s": 0.05}) as clinic:
        scanner, tps = open_ward(clinic, folder.parent / "scans")
        for _ in range(kills):
            scanner.scan()
            before = len(scanner.acknowledged)
            with forked_node(folder, idle_s=_IDLE_S) as node:
                sending = threading.Thread(target=scanner.send, args=(node.port,))
                sending.start()
                await_stage(clinic, scanner, chance.choice(STAGES), before + chance.randrange(SLICES))
                time.sleep(chance.uniform(0, 0.03))
                for process in (node.process, node.worker)[: chance.choice((1, 2))]:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
                sending.join()
            stages = stages_under_way(clinic.home) | ({"receiving"} if scanner.unsent else set())
            tally.update(stages or ["between stages"])
            check_stored(clinic.home, list(scanner.acknowledged.values())[before:])
        with forked_node(folder, idle_s=_IDLE_S) as node:
            scanner.send(node.port)
            check_delivered(clinic, scanner, tps)
        tally["slices acknowledged"] = len(scanner.acknowledged)
        tally["files sent again under their UIDs"] = len(tps.offered) - len(tps.stored)
    return tally


def await_stage(clinic, scanner, stage, acknowledged):
    """A short stage may pass unseen, so the wait is bounded."""
    deadline = time.monotonic() + 2
    while time.monotonic() < deadline:
        if stage in stages_under_way(clinic.home) or (
            stage == "receiving" and len(scanner.acknowledged) >= acknowledged
        ):
            return
        time.sleep(0.005)


if __name__ == "__main__":
    kills, seed = (*map(int, sys.argv[1:]), *(200, 0)[len(sys.argv) - 1 :])
    with TemporaryDirectory() as scratch:
        tally = kill_repeatedly(Path(scratch) / "home", kills, seed)
    sys.stdout.write(f"{kills} kills lost nothing. {dict(tally)}\n")
