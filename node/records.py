"""The form in which listings reach the commands and the console."""

from datetime import datetime

Record = dict[str, object]
"""One line of a listing, ready to be printed as JSON."""


def timestamp(moment: datetime | None) -> str | None:
    """ISO 8601 in the machine's own time zone."""
    return moment.astimezone().isoformat(timespec="seconds") if moment else None
