"""Ten times the slices through each step of DICOM, up to the largest volume that is read."""

import multiprocessing
import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from conversion.images import read_image
from conversion.terms import ExportFormat, Quantity
from tests.benchmarks.measure import TENFOLD_WORK, Cost, growth_row, peak_mb_of, rhonode, timed
from tests.benchmarks.nodes import idle_node, intake_s, sending_s
from tests.benchmarks.series import write_series
from tests.conversion.export.outputs import export_map, stack_in
from tests.interop.peers import storescp

FEW, MANY = 200, 2000
ROUNDS = 5
FORMS = {
    "classic": (Quantity.DENSITY, ExportFormat.CLASSIC),
    "Parametric Map": (Quantity.DENSITY, ExportFormat.ENHANCED),
    "Legacy Converted CT": (Quantity.SCT, ExportFormat.ENHANCED),
}


def rows(data, scratch):
    series = [write_series(data, scratch / str(count) / "scans", count) for count in (FEW, MANY)]

    def row(work, parts):
        return growth_row(f"{work} {MANY:,} slices", f"{FEW} slices", TENFOLD_WORK, parts)

    with storescp(scratch / "storescp", "--ignore") as peer:
        transfers = {
            "receive": [receiving(paths) for paths in series],
            "import": [command("import", paths) for paths in series],
            "send": in_turns(partial(sending, peer), series),
        }
    yield row("Receive, import and send", transfers)
    inspecting = [command("inspect", paths) for paths in series]
    yield row("Inspect and load", {"inspect": inspecting, "load": in_turns(loading, series)})
    yield row("Write", {name: in_turns(partial(writing, *form), series) for name, form in FORMS.items()})


def in_turns(step, series):
    """Each size has a process, and so a peak, of its own. The smaller is done ten times a turn, and all kept.

    So both touch as much new memory, which costs a virtual machine ten times what used memory does.
    That cost comes and goes, so the quickest turn counts.
    """
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as few, ProcessPoolExecutor(1, spawn) as many:
        sizes, peaks_mb = list(zip((few, many), series, strict=True)), []
        for process, paths in sizes:
            process.submit(step, paths, 1).result()
            peaks_mb.append(peak_mb_of(process.submit(os.getpid).result()))
        rounds = [
            [process.submit(step, paths, MANY // len(paths)).result() for process, paths in sizes]
            for _ in range(ROUNDS)
        ]
    return list(map(Cost, map(min, zip(*rounds, strict=True)), peaks_mb))


def receiving(paths):
    with idle_node(paths[0].parents[1] / "node") as (_, node):
        return Cost(intake_s(node.port, paths), peak_mb_of(node.process.pid))


def command(word, paths):
    return rhonode(paths[0].parents[1] / "home", word, paths[0].parent)


def sending(peer, paths, times):
    return sum(sending_s(paths, peer) for _ in range(times)) / times


def loading(paths, times):
    return timed(lambda: [read_image(paths[0].parent) for _ in range(times)])[0] / times


def writing(quantity, form, paths, times):
    scans, out = paths[0].parent, paths[0].parents[1] / "written"
    volume, sources = read_image(scans), [stack_in(scans)]
    seconds, _ = timed(
        lambda: [export_map(volume, out / str(n), sources, quantity, form) for n in range(times)]
    )
    shutil.rmtree(out)
    return seconds / times
