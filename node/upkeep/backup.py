"""Copies a home while its node runs, and makes a home from such a copy."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError
from sqlalchemy.exc import OperationalError

from conversion.errors import InputError
from conversion.progress import Progress
from db.schema.base import now
from node.alerts import AlertKind, raise_alert
from node.audit import Signature, audit
from node.disk import create_private, make_folder, sync
from node.home import DATABASE_FILE, Home
from node.records import timestamp
from node.settings import MB
from node.upkeep.retention import retention_paused

_MANIFEST_FILE = "backup.json"


class Manifest(BaseModel, frozen=True):
    """Written last, so a backup that has one is whole. `sha256` is keyed by each file's name in the home."""

    format_version: Literal[1] = 1
    made_at: datetime
    sha256: dict[str, str]


def back_up(home: Home, folder: Path, signature: Signature, progress: Progress) -> Manifest:
    """The database is copied first. The files that it names are never changed, so they can follow."""
    if folder.resolve().is_relative_to(home.folder):
        raise InputError(f"{folder} lies within the node's home. Name a folder on another disk.")
    with _filling(folder), retention_paused(home):
        made_at, digests = now(), {}
        home.database.copy_to(folder / DATABASE_FILE)
        for name in _counted(_file_names(home), progress):
            # A file that has gone was still arriving, or belonged to work that has begun again.
            with suppress(FileNotFoundError):
                digests[name] = _copy(home.folder / name, folder / name)
        with (folder / DATABASE_FILE).open("rb") as file:
            digests[DATABASE_FILE] = hashlib.file_digest(file, "sha256").hexdigest()
        _sync_tree(folder)
        manifest = Manifest(made_at=made_at, sha256=digests)
        with create_private(folder / _MANIFEST_FILE) as written:
            written.write(manifest.model_dump_json(indent=1).encode())
        sync([folder / _MANIFEST_FILE, folder])
    with home.session() as session:
        audit(session, signature, "backup", "home", folder=str(folder.resolve()))
    return manifest


def restore(backup: Path, folder: Path, signature: Signature, progress: Progress) -> Manifest:
    """Make a new home. A backup with a missing or damaged file makes none."""
    try:
        manifest = Manifest.model_validate_json((backup / _MANIFEST_FILE).read_bytes())
    except (OSError, ValidationError) as error:
        raise InputError(
            f"{backup} is not a whole backup that this release can read: its {_MANIFEST_FILE} is missing or "
            "not valid. Name a folder that `rhonode backup` has finished."
        ) from error
    with _filling(folder):
        for name in _counted(list(manifest.sha256), progress):
            is_inside = (folder / name).resolve().is_relative_to(folder.resolve())
            if not is_inside or _copy(backup / name, folder / name) != manifest.sha256[name]:
                raise InputError(f"{backup / name} is not as it was backed up. Restore another backup.")
        _sync_tree(folder)
    with Home(folder).session() as session:
        audit(session, signature, "restore", "home", made_at=timestamp(manifest.made_at))
        message = (
            f"This node was restored to its state of {timestamp(manifest.made_at)}. Send again what came "
            "since. Cases that were unfinished then may have been delivered or rejected since: check them."
        )
        raise_alert(session, AlertKind.RESTORED, message)
    return manifest


@contextmanager
def _filling(folder: Path) -> Iterator[None]:
    """The folder must be new or empty, and is left empty unless the block ends well."""
    try:
        if any(make_folder(folder).iterdir()):
            raise InputError(f"{folder} is not empty, and nothing is overwritten. Name a new folder.")
        try:
            yield
        except BaseException:
            for path in folder.iterdir():
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            raise
    except (OSError, OperationalError) as error:
        cause = getattr(error, "orig", error)
        raise InputError(f"Copying to {folder} failed: {cause}. Mend that, and try again.") from error


def _file_names(home: Home) -> list[str]:
    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    return [
        home.relative(Path(parent, name))
        for parent, _, names in os.walk(home.folder, onerror=refuse, followlinks=True)
        for name in names
        if not (name.startswith(DATABASE_FILE) or name.endswith(".lock") or name == _MANIFEST_FILE)
    ]


def _counted(names: Sequence[str], progress: Progress) -> Iterator[str]:
    for index, name in enumerate(names):
        progress("copying", index / len(names))
        yield name


def _copy(source: Path, target: Path) -> str:
    digest = hashlib.sha256()
    with source.open("rb") as reading, create_private(make_folder(target.parent) / target.name) as writing:
        while block := reading.read(MB):
            digest.update(block)
            writing.write(block)
    return digest.hexdigest()


def _sync_tree(folder: Path) -> None:
    for parent, _, names in os.walk(folder):
        sync(Path(parent, name) for name in (*names, ""))
