"""Stores files from a folder as if a sender had sent them. A running node notices them by itself."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy.exc import OperationalError

from conversion.dicom.folders import find_files
from conversion.dicom.header import SCAN_CLASSES, read_header
from conversion.errors import InputError
from conversion.progress import Progress
from db.schema.base import now
from node.audit import Signature, audit
from node.home import Home
from node.receive.cut_off import mark_cut_off
from node.receive.refusals import RefusalError, Status
from node.receive.storage import Storage


@dataclass(frozen=True, kw_only=True)
class Imported:
    """`conflicts` came under a stored UID with other content, and are in quarantine."""

    image_count: int
    series_count: int
    other_count: int
    conflicts: list[Path]


def import_files(
    home: Home, paths: Sequence[Path], signature: Signature, progress: Progress, *, sender: str
) -> Imported:
    """One damaged file stops the import before it begins, since a skipped end slice would leave no gap."""
    files = find_files(paths)
    scans: list[tuple[str, str, Path]] = []
    for index, file in enumerate(files):
        progress("checking", index / len(files))
        header = read_header(file)
        if header.sop_class_uid in SCAN_CLASSES:
            scans.append((header.info.patient.id, header.info.series_uid, file))
    if not scans:
        raise InputError(f"There are no CT or MR images in {', '.join(map(str, paths))}. Check the path.")
    with home.session() as session:
        audit(session, signature, "import", f"source {sender}", files=len(scans))
    conflicts = []
    with closing(Storage(home)) as storage:
        # Each patient's files go together, so that the patient is not matched halfway through.
        for index, (patient_id, series_uid, file) in enumerate(sorted(scans)):
            try:
                progress("storing", index / len(scans))
                with file.open("rb") as stream:
                    storage.store(stream, sender=sender)
            except BaseException as error:
                if isinstance(error, RefusalError) and error.status is Status.DUPLICATE_INSTANCE:
                    conflicts.append(file)
                    continue
                mark_cut_off(home, now(), patient_id=patient_id, series_uid=series_uid)
                if not isinstance(error, RefusalError | OSError | OperationalError):
                    raise
                raise InputError(
                    f"The import stopped at {file}, after {index} of {len(scans)} files: "
                    f"{str(getattr(error, 'orig', error)).rstrip('.')}. Mend that, and run it again."
                ) from error
    return Imported(
        image_count=len(scans) - len(conflicts),
        series_count=len({series_uid for _, series_uid, _ in scans}),
        other_count=len(files) - len(scans),
        conflicts=conflicts,
    )
