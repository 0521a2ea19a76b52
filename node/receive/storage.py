"""Puts objects on disk and indexes them. When `keep` returns, both survive a power cut."""

import shutil
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import Any, BinaryIO
from uuid import uuid4

from sqlalchemy import insert, select, update
from sqlalchemy.exc import IntegrityError

from conversion.dicom.encoded import map_file
from conversion.dicom.header import Header, parse_header
from conversion.errors import InputError
from db.schema.base import now
from db.schema.images import Instance
from node.disk import create_private, make_folder, sync
from node.home import Home
from node.receive.duplicates import quarantine, same_image
from node.settings import MB

_INSERT_INSTANCE = insert(Instance)


class Status(IntEnum):
    """The C-STORE statuses that the node answers, PS3.4 B.2.3 and PS3.7 C."""

    SUCCESS = 0x0000
    PROCESSING_FAILURE = 0x0110
    DUPLICATE_INSTANCE = 0x0111
    OUT_OF_RESOURCES = 0xA700
    DOES_NOT_MATCH = 0xA900
    CANNOT_UNDERSTAND = 0xC000


class RefusalError(InputError):
    """The sender sees the status, and the first 64 characters of the message."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status


class Incoming:
    """A file being written. It lies under its final name, but counts only once a row names it."""

    def __init__(self, path: Path, *, max_bytes: int) -> None:
        self.path = path
        self.size_bytes = 0
        self.file: BinaryIO = create_private(path)
        self._max_bytes = max_bytes

    def write(self, content: bytes | memoryview) -> None:
        self.size_bytes += len(content)
        if self.size_bytes > self._max_bytes:
            raise RefusalError(
                Status.OUT_OF_RESOURCES, f"The object is over the limit of {self._max_bytes // MB} MB."
            )
        self.file.write(content)

    def discard(self) -> None:
        with suppress(OSError):
            self.file.close()
        self.path.unlink(missing_ok=True)


class Storage:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._settings = home.settings.dicom

    def begin(self) -> Incoming:
        """No part of a file's name comes from the sender."""
        free_mb = shutil.disk_usage(self._home.folder).free // MB
        if free_mb < self._settings.min_free_disk_mb:
            raise RefusalError(Status.OUT_OF_RESOURCES, f"The node's disk is nearly full: {free_mb} MB free.")
        folder = make_folder(self._home.instances_folder / f"{now():%Y-%m-%d}")
        return Incoming(folder / f"{uuid4().hex}.dcm", max_bytes=self._settings.max_object_mb * MB)

    def keep(self, incoming: Incoming, *, sender: str, announced: tuple[str, str] | None = None) -> None:
        """Take charge of a whole file. `announced` is the class and instance UID that it must have.

        An object that is already stored is not stored again.
        """
        incoming.file.close()
        header = self._read_header(incoming.path)
        if announced not in (None, (header.sop_class_uid, header.sop_instance_uid)):
            raise RefusalError(
                Status.DOES_NOT_MATCH, "The object's class or instance UID is not the request's."
            )
        row: dict[str, Any] = {
            "sop_instance_uid": header.sop_instance_uid,
            "patient_id": header.info.patient.id,
            "series_uid": header.info.series_uid,
            "sender": sender,
            "path": header.path.as_posix(),
            "size_bytes": incoming.size_bytes,
            "header_json": header.model_dump_json(),
            # Our own output coming back is stored, and starts nothing.
            "fresh": not header.info.own_output,
        }
        sync([incoming.path, incoming.path.parent])
        try:
            self._home.database.insert(_INSERT_INSTANCE, row | {"received_at": now()})
        except IntegrityError:
            self._keep_second(incoming.path, row)

    def _read_header(self, path: Path) -> Header:
        name = self._home.relative(path)
        try:
            return parse_header(map_file(path), Path(name))
        except InputError as error:
            raise RefusalError(Status.CANNOT_UNDERSTAND, str(error).replace(name, "the object")) from error

    def _keep_second(self, path: Path, row: dict[str, Any]) -> None:
        same_uid = Instance.sop_instance_uid == row["sop_instance_uid"]
        with self._home.reading() as session:
            first = self._home.folder / session.scalars(select(Instance.path).where(same_uid)).one()
        if not first.exists():
            # Someone has deleted the file. Sending it again is the way to get it back.
            with self._home.database.connection() as connection:
                connection.execute(update(Instance).where(same_uid).values(**row, received_at=now()))
        elif same_image(first, path):
            path.unlink()
            # A resend may go on to slices that the first attempt lacked, so the patient is not quiet.
            with self._home.database.connection() as connection:
                connection.execute(
                    update(Instance).where(same_uid).values(fresh=row["fresh"], received_at=now())
                )
        else:
            quarantine(self._home, path, row["sop_instance_uid"], sender=row["sender"])
            raise RefusalError(
                Status.DUPLICATE_INSTANCE, "This UID is stored with other content. Quarantined."
            )
