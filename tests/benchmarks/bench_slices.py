"""Ten times the slices through each step of DICOM, up to the largest volume that is read."""

import multiprocessing
import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from statistics import median

from conversion.images import read_image
from conversion.terms import ExportFormat, Quantity
from tests.benchmarks.bench_writing import median_seconds
from tests.benchmarks.measure import TENFOLD_WORK, Cost, growth_row, peak_mb_of, rhonode, timed
from tests.benchmarks.nodes import idle_node, intake_s, sending_s
from tests.benchmarks.series import write_series
from tests.conversion.export.outputs import export_map, stack_in
from tests.interop.peers import storescp

FEW, MANY = 200, 2000


def rows(data, scratch):
    few, many = (dict(costs(data, scratch / str(count), count)) for count in (FEW, MANY))
    for work, names in (
        ("Receive, import and send", ("receive", "import", "send")),
        ("Inspect and load", ("inspect", "load")),
        ("Write", ("classic", "Parametric Map", "Legacy Converted CT")),
    ):
        parts = {name: (few[name], many[name]) for name in names}
        yield growth_row(f"{work} {MANY:,} slices", f"{FEW} slices", TENFOLD_WORK, parts)


def costs(data, folder, count):
    scans, times = folder / "scans", MANY // count
    paths = write_series(data, scans, count)
    with idle_node(folder / "node") as (_, node):
        yield "receive", Cost(intake_s(node.port, paths), peak_mb_of(node.process.pid))
    yield "import", rhonode(folder / "importing", "import", scans)
    yield "inspect", rhonode(folder / "importing", "inspect", scans)
    with storescp(folder / "storescp", "--ignore") as peer:
        yield "send", in_new_process(send, paths, peer, times=times)
    yield "load", in_new_process(load, scans, times=times)
    for name, quantity, form in (
        ("classic", Quantity.DENSITY, ExportFormat.CLASSIC),
        ("Parametric Map", Quantity.DENSITY, ExportFormat.ENHANCED),
        ("Legacy Converted CT", Quantity.SCT, ExportFormat.ENHANCED),
    ):
        yield name, in_new_process(write, scans, folder / "written", quantity, form, times=times)
    shutil.rmtree(folder)


def in_new_process(step, *arguments, times):
    """The peak is that of one run, and the seconds the mean of `times` whose results are all kept.

    So both sizes touch as much new memory, which costs a virtual machine ten times what used memory does.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        seconds = process.submit(step, *arguments, 1).result()
        peak_mb = peak_mb_of(process.submit(os.getpid).result())
        return Cost(seconds if times == 1 else process.submit(step, *arguments, times).result(), peak_mb)


def send(paths, peer, times):
    return median(sum(sending_s(paths, peer) for _ in range(times)) for _ in range(3)) / times


def load(scans, times):
    return timed(lambda: len([read_image(scans) for _ in range(times)]), repeats=3)[0] / times


def write(scans, folder, quantity, form, times):
    volume, sources = read_image(scans), [stack_in(scans)]

    def work():
        for number in range(times):
            export_map(volume, folder / str(number), sources, quantity, form)

    return median_seconds(work, folder) / times
