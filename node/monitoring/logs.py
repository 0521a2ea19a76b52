"""The log, as lines for people or as JSON for a collector. It holds no patient's name."""

import json
import logging
import sqlite3
import warnings
from datetime import UTC, datetime
from traceback import format_tb
from types import TracebackType


class _TextFormatter(logging.Formatter):
    def formatException(  # noqa: N802
        self, ei: tuple[type[BaseException] | None, BaseException | None, TracebackType | None]
    ) -> str:
        """An error's own text can quote a header, so only the system's and the database's are given."""
        _, error, trace = ei
        cause = getattr(error, "orig", error)
        text = cause if isinstance(cause, OSError | sqlite3.Error) else ""
        return f"{''.join(format_tb(trace))}{type(error).__name__} {text}".rstrip()


class _JsonFormatter(_TextFormatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def start_logging(*, as_json: bool) -> None:
    """To standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(
        _JsonFormatter() if as_json else _TextFormatter("%(asctime)s %(levelname)s %(message)s")
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    logging.getLogger("node").setLevel(logging.INFO)
    # pydicom's complaints quote the values of attributes.
    logging.getLogger("pydicom").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module="pydicom")
