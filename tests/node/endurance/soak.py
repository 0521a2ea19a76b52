"""Eight storescu processes keep a node busy: `python -m tests.node.endurance.soak [INSTANCES]`."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from pydicom import uid

from tests.interop.peers import storescu
from tests.node.clinic import Clinic, scan, until
from tests.node.endurance.nodes import forked_node

SENDERS = 8
SLICES = 125
_MARK = "987654"
_DELIVERED_EVERY = 10


@dataclass(frozen=True)
class Sample:
    """Taken once a wave of patients has been processed."""

    instances: int
    memory_mb: float
    descriptors: int
    threads: int


def soak(folder, *, waves, patients_per_wave, slices=SLICES):
    """Every patient is matched and processed. One in ten is also delivered, and the rest are held."""
    with Clinic(folder / "home", {"matching.quiet_s": 1}) as clinic:
        clinic.destination("tps")
        pacs = clinic.peer("pacs", "pacs")
        clinic.rule()
        clinic.rule(name="archive", send_to=["pacs"], body_part=["LEG"])
        templates = {part: _templates(part, slices) for part in ("LEG", "ARM")}
        with forked_node(clinic.home.folder, idle_s=0.2) as node, ThreadPoolExecutor(SENDERS) as senders:
            for wave in range(waves):
                patients = range(wave * patients_per_wave, (wave + 1) * patients_per_wave)
                list(senders.map(partial(_send, node.port, folder, templates), patients))
                delivered = len(range(0, patients.stop, _DELIVERED_EVERY))
                until(partial(_is_settled, clinic, held=patients.stop, delivered=delivered), 600)
                assert clinic.instance_count() == patients.stop * slices
                pacs.stored.clear()
                processes = node.process, node.worker
                yield Sample(
                    instances=patients.stop * slices,
                    memory_mb=round(sum(one.memory_info().rss for one in processes) / 2**20, 1),
                    descriptors=sum(one.num_fds() for one in processes),
                    threads=sum(one.num_threads() for one in processes),
                )


def _templates(body_part, slices):
    """Files in which each patient's own number takes the place of the mark."""
    root = f"{uid.PYDICOM_ROOT_UID}{_MARK}"
    series = scan("mr_t1", slices=slices, PatientID=_MARK, BodyPartExamined=body_part)
    files = []
    for dataset in series:
        dataset.StudyInstanceUID, dataset.FrameOfReferenceUID = f"{root}.1", f"{root}.2"
        dataset.SeriesInstanceUID, dataset.SOPInstanceUID = f"{root}.3", f"{root}.4.{dataset.InstanceNumber}"
        dataset.save_as(content := BytesIO(), enforce_file_format=True)
        files.append(content.getvalue())
    return files


def _send(port, scratch, templates, patient):
    (folder := scratch / f"patient-{patient}").mkdir()
    for index, content in enumerate(templates["ARM" if patient % _DELIVERED_EVERY else "LEG"]):
        (folder / str(index)).write_bytes(content.replace(_MARK.encode(), b"%d" % (100000 + patient)))
    storescu(port, [folder])
    shutil.rmtree(folder)


def _is_settled(clinic, **counts):
    return sorted(case["state"] for case in clinic.cases()) == sorted(
        state for state, count in counts.items() for _ in range(count)
    )


if __name__ == "__main__":
    instances = int(sys.argv[1]) if sys.argv[1:] else 50_000
    with TemporaryDirectory() as scratch:
        for sample in soak(Path(scratch), waves=10, patients_per_wave=max(instances // (10 * SLICES), 1)):
            sys.stdout.write(f"{sample}\n")
            sys.stdout.flush()
