"""`rhonode calibrate`, from its start to the stored calibration and its picture."""

from tests.benchmarks.bench_cases import rhonode
from tests.benchmarks.measure import Row, timed


def rows(data, scratch):
    sources = {
        "two phantom scans": sorted((data / "twinbeam-simulated").glob("calibration-*")),
        "a workbook": sorted((data / "hlut-workbooks").glob("*Siemens*.xlsx")),
    }
    for name, paths in sources.items():
        seconds, _ = timed(lambda paths=paths: rhonode(scratch / "home", "calibrate", *paths), repeats=3)
        yield Row(f"`rhonode calibrate` on {name}", seconds)
