"""One line of the benchmark table, and the stopwatch behind it."""

import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

TENFOLD_WORK = 0.1
# A parent's peak is handed down to its child's resource usage, so the child reads its own.
_RHONODE = """
import atexit, sys
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
from node.cli.app import main
main()
"""


@dataclass(frozen=True)
class Row:
    """`target` is the least wanted ratio of the peer's time to ours. `peak_mb` replaces the sampled peak."""

    work: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    target: float | None = None
    note: str = ""
    peak_mb: float | None = None


class Cost(NamedTuple):
    seconds: float
    peak_mb: float | None = None

    def row(self, work, *others, **named):
        return Row(work, self.seconds, *others, **named, peak_mb=self.peak_mb)


def timed(work, *, repeats=1):
    """The median wall time of `work()` in seconds, and its last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return sorted(times)[len(times) // 2], result


def run(*command):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True)


def rhonode(home, *words, repeats=1):
    """What a command costs, with its start-up."""
    seconds, done = timed(
        lambda: run(sys.executable, "-c", _RHONODE, "--home", home, *words), repeats=repeats
    )
    return Cost(seconds, _peak_mb_in(done.stderr))


def peak_mb_of(pid):
    return _peak_mb_in(Path(f"/proc/{pid}/status").read_text())


def _peak_mb_in(status):
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6


def growth_row(work, peer, target, parts):
    """`parts` names pairs of costs, the smaller input's first. The row is the part whose time grew most."""
    notes = [
        f"{name} {1000 * small_s:.1f} to {1000 * large_s:.1f} ms"
        if large_mb is None
        else f"{name} {small_s:.2f} to {large_s:.2f} s and {small_mb:.0f} to {large_mb:.0f} MB"
        for name, ((small_s, small_mb), (large_s, large_mb)) in parts.items()
    ]
    (small_s, _), large = min(parts.values(), key=lambda pair: pair[0][0] / pair[1][0])
    return Cost(*large).row(work, peer, small_s, target, "; ".join(notes))
