"""Reads the TOML files that people edit."""

import tomllib
from pathlib import Path
from typing import Any

from conversion.errors import InputError


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read as UTF-8 TOML: {error}. Correct it and try again."
        ) from error
