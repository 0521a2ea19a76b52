"""Puts objects on disk and indexes them. When `keep` returns, both survive a power cut."""

from pathlib import Path
from typing import Any, BinaryIO

from sqlalchemy import select, update

from conversion.dicom.elements import Content
from conversion.dicom.header import Header, parse_header
from conversion.errors import InputError
from db.schema.base import now
from db.schema.images import Instance
from node.home import Home
from node.monitoring.health import free_disk_bytes, is_disk_full
from node.receive.duplicates import quarantine, same_image
from node.receive.empty_files import EmptyFiles
from node.receive.incoming import Incoming
from node.receive.refusals import RefusalError, Status
from node.settings import MB


class Storage:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._max_bytes = home.settings.dicom.max_object_mb * MB
        self._empty_files = EmptyFiles(home)

    def begin(self) -> Incoming:
        if is_disk_full(self._home):
            free_mb = free_disk_bytes(self._home) // MB
            raise RefusalError(Status.OUT_OF_RESOURCES, f"The node's disk is nearly full: {free_mb} MB free.")
        return Incoming(self._empty_files.take(), max_bytes=self._max_bytes)

    def keep(self, incoming: Incoming, *, sender: str, announced: tuple[str, str] | None = None) -> None:
        """Take charge of a whole file. `announced` is the class and instance UID that it must have.

        An object that is already stored is not stored again.
        """
        # The disk writes the file while its header is read.
        header = _read_header(incoming.start_syncing(), incoming.path_in_home)
        if announced not in (None, (header.sop_class_uid, header.sop_instance_uid)):
            raise RefusalError(
                Status.DOES_NOT_MATCH, "The object's class or instance UID is not the request's."
            )
        row: dict[str, Any] = {
            "sop_instance_uid": header.sop_instance_uid,
            "patient_id": header.info.patient.id,
            "series_uid": header.info.series_uid,
            "sender": sender,
            "path": str(header.path),
            "size_bytes": incoming.size_bytes,
            "header_json": header.model_dump_json(),
            # Our own output coming back is stored, and starts nothing.
            "fresh": not header.info.own_output,
        }
        incoming.finish()
        while not self._home.database.inserter.insert_new(Instance, row | {"received_at": now()}):
            if self._keep_second(incoming.path, row):
                break

    def store(self, stream: BinaryIO, *, sender: str) -> None:
        """All the steps, for a file that is at hand."""
        incoming = self.begin()
        try:
            while block := stream.read(MB):
                incoming.write(block)
            self.keep(incoming, sender=sender)
        except Exception:
            incoming.discard()
            raise

    def close(self) -> None:
        self._empty_files.discard()

    def _keep_second(self, path: Path, row: dict[str, Any]) -> bool:
        """False if retention has removed the first meanwhile."""
        same_uid = Instance.sop_instance_uid == row["sop_instance_uid"]
        with self._home.reading() as session:
            if (name := session.scalar(select(Instance.path).where(same_uid))) is None:
                return False
        # Sending a file again is the way to get it back if someone has deleted it.
        is_lost = not (first := self._home.folder / name).exists()
        if not (is_lost or same_image(first, path)):
            quarantine(self._home, path, row["sop_instance_uid"], sender=row["sender"])
            raise RefusalError(
                Status.DUPLICATE_INSTANCE, "This UID is stored with other content. Quarantined."
            )
        # A resend may go on to slices that the first attempt lacked, so the patient is not quiet.
        changes = (row if is_lost else {"fresh": row["fresh"]}) | {"received_at": now()}
        with self._home.database.connection() as connection:
            is_kept = connection.execute(update(Instance).where(same_uid).values(changes)).rowcount > 0
        if is_kept and not is_lost:
            path.unlink()
        return is_kept


def _read_header(content: Content, path: Path) -> Header:
    try:
        return parse_header(content, path)
    except InputError as error:
        raise RefusalError(Status.CANNOT_UNDERSTAND, str(error).replace(str(path), "the object")) from error
