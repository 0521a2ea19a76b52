"""The file of an arriving object, written so that the sender waits for the disk as little as possible."""

import ctypes
import os
from contextlib import suppress
from io import BytesIO, FileIO

from conversion.dicom.elements import Content
from conversion.dicom.encoded import map_file
from node.receive.empty_files import EmptyFile
from node.receive.refusals import RefusalError, Status
from node.settings import MB

_HELD_BYTES = 4 * MB
# Linux reuses the cache pages of writes this small. Larger ones take new memory, slow in a virtual machine.
_WRITE_BYTES = 2**15
_WHOLE_FILE = ctypes.c_int64(0), ctypes.c_int64(0)
_START_WRITING = 2
# Only Linux has it. It makes nothing safe, but leaves the sync that follows less to wait for.
_sync_file_range = getattr(ctypes.CDLL(None), "sync_file_range", None)


class Incoming:
    """A file being written. It lies under its final name, but counts only once a row names it.

    A slice is held until it is whole, so that its header is read from memory.
    """

    def __init__(self, file: EmptyFile, *, max_bytes: int) -> None:
        self.path, self.path_in_home = file
        self.size_bytes = 0
        self._file = FileIO(self.path, "r+")
        self._held = BytesIO()
        self._max_bytes = max_bytes

    def write(self, content: bytes | memoryview) -> None:
        self.size_bytes += len(content)
        if self.size_bytes > self._max_bytes:
            raise RefusalError(
                Status.OUT_OF_RESOURCES, f"The object is over the limit of {self._max_bytes // MB} MB."
            )
        self._held.write(content)
        if self._held.tell() > _HELD_BYTES:
            self._write_held()

    def start_syncing(self) -> Content:
        """Set the disk to work, and return the whole content at once."""
        content = self._write_held()
        if _sync_file_range:
            _sync_file_range(self._file.fileno(), *_WHOLE_FILE, _START_WRITING)
        return content if len(content) == self.size_bytes else map_file(self.path)

    def _write_held(self) -> bytes:
        content, self._held = self._held.getvalue(), BytesIO()
        unwritten = memoryview(content)
        while unwritten:
            unwritten = unwritten[self._file.write(unwritten[:_WRITE_BYTES]) :]
        return content

    def finish(self) -> None:
        with self._file:
            os.fsync(self._file.fileno())
            if hasattr(os, "posix_fadvise"):
                # The next object then reuses this memory, which is several times quicker than taking more.
                os.posix_fadvise(self._file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def discard(self) -> None:
        with suppress(OSError):
            self._file.close()
        self.path.unlink(missing_ok=True)
