"""Ties the life of a process to the node that started it."""

import multiprocessing
import os
import signal
import threading
from multiprocessing.connection import wait


def become_child() -> None:
    """The first thing that a process started by the node does."""
    # A terminal and systemd signal the whole group. The node ends this process once it has stopped itself.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.umask(0o077)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)
