"""Keeps a home to one running node."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from conversion.errors import InputError
from node.disk import open_lock
from node.home import Home

_LOCK_FILE = "serve.lock"


def is_running(home: Home) -> bool:
    try:
        with (home.folder / _LOCK_FILE).open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


@contextmanager
def sole_use(home: Home) -> Iterator[None]:
    with open_lock(home.folder / _LOCK_FILE) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"A node is already running on {home.folder}, as process {file.read()}. "
                "Stop it, or give another --home."
            ) from None
        file.truncate()
        file.write(str(os.getpid()))
        file.flush()
        yield
