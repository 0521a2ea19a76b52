"""Files for arriving objects, arranged so that the sender waits for the disk as little as possible."""

import ctypes
import os
import threading
from collections import deque
from contextlib import suppress
from datetime import date
from pathlib import Path
from uuid import uuid4

from db.schema.base import now
from node.disk import create_private, make_folder, sync
from node.receive.refusals import RefusalError, Status
from node.settings import MB

_BATCH_FILES = 64
_WHOLE_FILE = ctypes.c_int64(0), ctypes.c_int64(0)
_START_WRITING = 2
# Only Linux has it. It makes nothing safe, but leaves the sync that follows less to wait for.
_sync_file_range = getattr(ctypes.CDLL(None), "sync_file_range", None)


class EmptyFiles:
    """Makes files in batches, so that one sync of their folder puts all their names on disk.

    No part of a name comes from the sender.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._paths: deque[Path] = deque()
        self._day = date.min
        self._batch_files = 1

    def take(self) -> Path:
        with self._lock:
            # Retention sweeps old files that no row names, so yesterday's must not be used.
            if (today := now().date()) != self._day:
                self.discard()
                self._day = today
            if not self._paths:
                folder = make_folder(self._folder / f"{today:%Y-%m-%d}")
                paths = [folder / f"{uuid4().hex}.dcm" for _ in range(self._batch_files)]
                for path in paths:
                    create_private(path).close()
                sync([folder])
                self._paths += paths
                self._batch_files = min(2 * self._batch_files, _BATCH_FILES)
            return self._paths.popleft()

    def discard(self) -> None:
        while self._paths:
            self._paths.pop().unlink(missing_ok=True)


class Incoming:
    """A file being written. It lies under its final name, but counts only once a row names it."""

    def __init__(self, path: Path, *, max_bytes: int) -> None:
        self.path = path
        self.size_bytes = 0
        self.file = path.open("r+b")
        self._max_bytes = max_bytes

    def write(self, content: bytes | memoryview) -> None:
        self.size_bytes += len(content)
        if self.size_bytes > self._max_bytes:
            raise RefusalError(
                Status.OUT_OF_RESOURCES, f"The object is over the limit of {self._max_bytes // MB} MB."
            )
        self.file.write(content)

    def start_syncing(self) -> None:
        """Set the disk to work, and return at once."""
        self.file.flush()
        if _sync_file_range:
            _sync_file_range(self.file.fileno(), *_WHOLE_FILE, _START_WRITING)

    def finish(self) -> None:
        with self.file:
            os.fsync(self.file.fileno())
            if hasattr(os, "posix_fadvise"):
                # The next object then reuses this memory, which is several times quicker than taking more.
                os.posix_fadvise(self.file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def discard(self) -> None:
        with suppress(OSError):
            self.file.close()
        self.path.unlink(missing_ok=True)
