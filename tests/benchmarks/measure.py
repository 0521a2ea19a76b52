"""One line of the benchmark table, and the stopwatch behind it."""

import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """`target` is the least wanted ratio of the peer's time to ours."""

    work: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    target: float | None = None
    note: str = ""


def timed(work, *, repeats=1):
    """The median wall time of `work()` in seconds, and its last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return sorted(times)[len(times) // 2], result
