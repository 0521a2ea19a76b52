"""Threads that each work on a slab of their own."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

# Each holds a slab in memory, and all share one interpreter.
_MOST_WORKERS = 4


@contextmanager
def torch_workers() -> Iterator[ThreadPoolExecutor]:
    """Shares out torch's threads.

    Left to itself, torch splits every small operation between the cores and waits for the slowest, so any
    other busy process stalls them all. NumPy's part would use one core only.
    """
    threads = torch.get_num_threads()
    count = min(threads, _MOST_WORKERS)
    workers = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(threads // count,))
    try:
        yield workers
    finally:
        workers.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
