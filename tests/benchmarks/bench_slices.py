"""Ten times the slices through each step of DICOM, up to the largest volume that is read."""

import multiprocessing
import os
import shutil
from concurrent.futures import ProcessPoolExecutor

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
    scans = folder / "scans"
    paths = write_series(data, scans, count)
    with idle_node(folder / "node") as (_, node):
        yield "receive", Cost(intake_s(node.port, paths), peak_mb_of(node.process.pid))
    yield "import", rhonode(folder / "importing", "import", scans)
    yield "inspect", rhonode(folder / "importing", "inspect", scans)
    with storescp(folder / "storescp", "--ignore") as peer:
        yield "send", in_new_process(sending_s, paths, peer)
    yield "load", in_new_process(load, scans)
    for name, quantity, form in (
        ("classic", Quantity.DENSITY, ExportFormat.CLASSIC),
        ("Parametric Map", Quantity.DENSITY, ExportFormat.ENHANCED),
        ("Legacy Converted CT", Quantity.SCT, ExportFormat.ENHANCED),
    ):
        yield name, in_new_process(write, scans, folder / "written", quantity, form)
    shutil.rmtree(folder)


def in_new_process(step, *arguments):
    """So that each step has a peak of its own, and finds no memory that another has warmed."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return Cost(process.submit(step, *arguments).result(), peak_mb_of(process.submit(os.getpid).result()))


def load(scans):
    return timed(lambda: read_image(scans).grid, repeats=3)[0]


def write(scans, folder, quantity, form):
    volume, sources = read_image(scans), [stack_in(scans)]
    return median_seconds(lambda: export_map(volume, folder, sources, quantity, form), folder)
