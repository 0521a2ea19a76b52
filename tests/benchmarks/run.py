"""Runs the benchmarks, each subject in a fresh process, and prints one Markdown table.

Usage: python -m tests.benchmarks.run [SUBJECT...]
"""

import importlib
import logging
import multiprocessing
import os
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import psutil

DATA = Path(os.environ.get("RHONODE_TEST_DATA", Path(__file__).parents[3] / "shared" / "data")).resolve()


class PeakMemory(threading.Thread):
    """Samples the resident memory of the largest process, this one or a child."""

    def __init__(self):
        super().__init__(daemon=True)
        self.bytes = 0

    def run(self):
        this, never = psutil.Process(), threading.Event()
        while not never.wait(0.2):
            for process in (this, *this.children(recursive=True)):
                with suppress(psutil.Error):
                    self.bytes = max(self.bytes, process.memory_info().rss)

    def take_gb(self):
        peak, self.bytes = max(self.bytes, psutil.Process().memory_info().rss), 0
        return peak / 1e9


def _rounded(value):
    return f"{float(f'{value:.3g}'):,g}"


def cells(row, peak_gb):
    compared = row.peer_seconds is not None
    ratio = row.peer_seconds / row.seconds if compared else None
    target = (
        "" if row.target is None else f"{_rounded(row.target)}x" + ("" if ratio >= row.target else ", missed")
    )
    return [
        row.work,
        _rounded(row.seconds),
        row.peer,
        _rounded(row.peer_seconds) if compared else "",
        f"{_rounded(ratio)}x" if compared else "",
        target,
        f"{row.peak_mb / 1000 if row.peak_mb else peak_gb:.2f}",
        row.note,
    ]


def print_rows(subject):
    # The alerts of simulated cases would land in the table.
    logging.disable(logging.WARNING)
    memory = PeakMemory()
    memory.start()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RHONODE_HOME"] = f"{scratch}/home"
        for row in importlib.import_module(f"tests.benchmarks.bench_{subject}").rows(DATA, Path(scratch)):
            print("|", " | ".join(cells(row, memory.take_gb())), "|", flush=True)


if __name__ == "__main__":
    every = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    print("| Work | Seconds | Beside | Its seconds | Ratio | Target | Peak GB | Note |")
    print("|---|--:|---|--:|--:|---|--:|---|", flush=True)
    failed = []
    for subject in sys.argv[1:] or every:
        process = multiprocessing.get_context("spawn").Process(target=print_rows, args=(subject,))
        process.start()
        process.join()
        if process.exitcode:
            failed.append(subject)
    sys.exit(f"These benchmarks failed: {', '.join(failed)}" if failed else 0)
