"""Writing a full-size map in each format, beside plastimatch."""

import shutil
import tracemalloc
from functools import partial

import numpy as np
import SimpleITK as sitk

from conversion.grid import Grid
from conversion.terms import ExportFormat, Quantity
from conversion.volume import Volume
from tests.benchmarks.measure import Row, run, timed
from tests.conversion.export.outputs import export_map, stack_in
from tests.programs import program

GRID = Grid((470, 512, 512), (0.9765625, 0.9765625, 1.0), (-250.0, -250.0, 0.0))


def median_seconds(work, folder):
    times = []
    for _ in range(3):
        times.append(timed(work)[0])
        shutil.rmtree(folder)
    return sorted(times)[1]


def peak_note(work, folder):
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    shutil.rmtree(folder)
    return f"{peak / 1e6:.0f} MB beyond the map"


def rows(data, scratch):
    volume = Volume(np.random.default_rng(0).integers(-1000, 2000, GRID.shape, np.int16), GRID)
    out = scratch / "written"
    write = partial(export_map, volume, out, [stack_in(data / "pelvis-ct")])

    image = scratch / "map.mha"
    sitk.WriteImage(volume.to_sitk(), image)
    convert = [program("plastimatch"), "convert", "--input", image, "--output-dicom", out]
    peer_seconds = median_seconds(partial(run, *convert), out)
    reading_seconds, _ = timed(partial(sitk.ReadImage, image), repeats=3)
    yield Row(
        "Write 470 classic slices",
        median_seconds(write, out),
        "plastimatch convert, less the time to read its input",
        peer_seconds - reading_seconds,
        target=2,
        note=peak_note(write, out),
    )
    for name, quantity in (("Parametric Map", Quantity.DENSITY), ("Legacy Converted CT", Quantity.SCT)):
        work = partial(write, quantity, ExportFormat.ENHANCED)
        yield Row(f"Write 470 frames as a {name}", median_seconds(work, out), note=peak_note(work, out))
