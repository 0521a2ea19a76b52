"""Missing end slices leave no gap, but a transfer that breaks off is a sign of them."""

import logging
from datetime import datetime

from sqlalchemy import update
from sqlalchemy.exc import OperationalError

from db.schema.images import Instance
from node.home import Home

log = logging.getLogger(__name__)


def mark_cut_off(home: Home, after: datetime, **columns: str) -> None:
    """The series of the instances with these values holds its cases, unless an object of it comes `after`.

    A dead connection is noticed late, by when its sender may have sent everything on another.
    """
    try:
        with home.database.connection() as connection:
            connection.execute(update(Instance).filter_by(**columns).values(cut_off_at=after, fresh=True))
    except OperationalError:
        log.exception("A transfer broke off, and that could not be recorded.")
