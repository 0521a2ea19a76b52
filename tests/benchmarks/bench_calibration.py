"""`rhonode calibrate`, from its start to the stored calibration and its picture."""

from tests.benchmarks.measure import rhonode


def rows(data, scratch):
    sources = {
        "two phantom scans": sorted((data / "twinbeam-simulated").glob("calibration-*")),
        "a workbook": sorted((data / "hlut-workbooks").glob("*Siemens*.xlsx")),
    }
    for name, paths in sources.items():
        yield rhonode(scratch / "home", "calibrate", *paths, repeats=3).row(f"`rhonode calibrate` on {name}")
