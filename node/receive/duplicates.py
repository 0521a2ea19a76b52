"""Objects that come under a UID that is already stored."""

import filecmp
import hashlib
from pathlib import Path

import numpy as np
from sqlalchemy import select

from conversion.dicom.decoding import StoredImage
from conversion.dicom.header import read_header
from conversion.errors import InputError
from db.schema.images import Instance, QuarantinedInstance
from node.alerts import AlertKind, raise_alert
from node.disk import make_folder, sync
from node.home import Home


def quarantine(home: Home, path: Path, instance_uid: str, *, sender: str) -> None:
    """Keep the file aside, and have the stored instance's cases look at it again."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    kept = path.replace(make_folder(home.quarantine_folder) / f"{digest}.dcm")
    sync([kept.parent])
    identity = {"sop_instance_uid": instance_uid, "sha256": digest}
    with home.session() as session:
        if session.scalar(select(QuarantinedInstance).filter_by(**identity)):
            return
        session.add(QuarantinedInstance(**identity, sender=sender, path=home.relative(kept)))
        instance = session.scalars(select(Instance).filter_by(sop_instance_uid=instance_uid)).one()
        instance.fresh = True
        message = (
            f"{sender} sent other content under a stored UID of series {instance.series_uid}. "
            f"It is kept in {kept.parent}. Ask the sender which is right."
        )
        raise_alert(session, AlertKind.QUARANTINE, message)


def same_image(first: Path, second: Path) -> bool:
    """An archive may forward an image in another transfer syntax, or with attributes of its own added."""
    if filecmp.cmp(first, second, shallow=False):
        return True
    try:
        one, other = read_header(first), read_header(second)
        if (one.groups, one.problems) != (other.groups, other.problems):
            return False
        ours, theirs = StoredImage(first, one.layout), StoredImage(second, other.layout)
        return all(
            np.array_equal(
                ours.values(frame.index or 0, frame.rescale), theirs.values(frame.index or 0, frame.rescale)
            )
            for group in one.groups
            for frame in group.frames
        )
    except InputError:
        return False
