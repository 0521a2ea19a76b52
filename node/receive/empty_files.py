"""Files made ahead in batches, so that one sync of their folder puts all their names on disk."""

import secrets
import threading
from collections import deque
from datetime import date
from pathlib import Path
from typing import NamedTuple

from db.schema.base import now
from node.disk import make_folder, sync
from node.home import Home

_BATCH_FILES = 64


class EmptyFile(NamedTuple):
    """No part of the name comes from the sender."""

    path: Path
    path_in_home: Path


class EmptyFiles:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._lock = threading.Lock()
        self._files: deque[EmptyFile] = deque()
        self._day = date.min
        self._batch_files = 1

    def take(self) -> EmptyFile:
        with self._lock:
            # Retention sweeps old files that no row names, so yesterday's must not be used.
            if (today := now().date()) != self._day:
                self.discard()
                self._day = today
            if not self._files:
                self._make_batch()
            return self._files.popleft()

    def discard(self) -> None:
        while self._files:
            self._files.pop().path.unlink(missing_ok=True)

    def _make_batch(self) -> None:
        folder = make_folder(self._home.day_folder(self._day))
        folder_in_home = Path(self._home.relative(folder))
        names = [f"{secrets.token_hex(16)}.dcm" for _ in range(self._batch_files)]
        files = [EmptyFile(folder / name, folder_in_home / name) for name in names]
        for file in files:
            file.path.touch(mode=0o600, exist_ok=False)
        sync([folder])
        self._files += files
        self._batch_files = min(2 * self._batch_files, _BATCH_FILES)
