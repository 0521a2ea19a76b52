"""The folder that a command's --out names."""

from pathlib import Path

from conversion.errors import InputError
from node.disk import make_folder


def empty_out_folder(out: Path) -> Path:
    """Make it, or accept it if it is empty."""
    try:
        if any(make_folder(out).iterdir()):
            raise InputError(f"{out} is not empty, and results must not mix. Give a new folder with --out.")
    except OSError as error:
        raise InputError(f"{out} cannot be written to: {error.strerror}. Give another --out.") from error
    return out
