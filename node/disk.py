"""Files that only their owner can read, and that survive a power cut."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, TextIO


def create_private(path: Path) -> BinaryIO:
    """Open a new file for writing. An existing one is never overwritten."""
    return os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")


def open_lock(path: Path) -> TextIO:
    """A file to `flock`. The system drops the lock when its holder dies, so none is ever left stale."""
    return os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+")


def make_folder(folder: Path) -> Path:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        sync([folder.parent])
    return folder


def sync(paths: Iterable[Path]) -> None:
    """Put files on disk. A new file's name is safe only once its folder has been synced too."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
