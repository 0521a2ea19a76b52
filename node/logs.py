"""The log, which holds no patient's name."""

import logging
import sqlite3
import warnings
from traceback import format_tb
from types import TracebackType


class _Formatter(logging.Formatter):
    def formatException(  # noqa: N802
        self, ei: tuple[type[BaseException] | None, BaseException | None, TracebackType | None]
    ) -> str:
        """An error's own text can quote a header, so only the system's and the database's are given."""
        _, error, trace = ei
        cause = getattr(error, "orig", error)
        text = cause if isinstance(cause, OSError | sqlite3.Error) else ""
        return f"{''.join(format_tb(trace))}{type(error).__name__} {text}".rstrip()


def start_logging() -> None:
    """To standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("node").setLevel(logging.INFO)
    # pydicom's complaints quote the values of attributes.
    logging.getLogger("pydicom").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module="pydicom")
