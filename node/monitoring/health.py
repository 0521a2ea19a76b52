"""Whether the node can take images. The console ends with the node, so no answer means that both are down."""

import shutil

from sqlalchemy import select
from sqlalchemy.exc import DatabaseError

from db.schema.cases import Case
from node.home import Home
from node.settings import MB


def failing_parts(home: Home) -> list[str]:
    failing = []
    try:
        with home.reading() as session:
            session.execute(select(Case.id).limit(1))
    except DatabaseError:
        failing.append("database")
    if is_disk_full(home):
        failing.append("disk")
    return failing


def free_disk_bytes(home: Home) -> int:
    return shutil.disk_usage(home.folder).free


def is_disk_full(home: Home) -> bool:
    return free_disk_bytes(home) // MB < home.settings.dicom.min_free_disk_mb
