"""The names of models and calibrations, which also name their files."""

import re
from typing import Annotated

from pydantic import StringConstraints

from conversion.errors import InputError

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,47}$"
ShortName = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]


def require_name(name: str, kind: str) -> None:
    """Lets long work refuse at its start a name that its result would."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise InputError(
            f"{name!r} cannot name a {kind}. Give --name up to 48 letters, digits, dots and dashes."
        )
