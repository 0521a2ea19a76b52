"""One line of the doctor's report."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from conversion.errors import InputError


class Grade(StrEnum):
    """A problem stops cases from being received, processed or delivered. A warning deserves a look."""

    OK = "ok"
    WARNING = "warning"
    PROBLEM = "problem"


@dataclass(frozen=True)
class Finding:
    """Unless all is well, `message` ends with how to mend it."""

    grade: Grade
    subject: str
    message: str


def attempted(subject: str, attempt: Callable[[], object], success: str) -> Finding:
    """Every refusal in rhonode already names its remedy."""
    try:
        attempt()
    except InputError as error:
        return Finding(Grade.PROBLEM, subject, str(error))
    return Finding(Grade.OK, subject, success)
