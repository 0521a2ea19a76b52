"""Finds volumes among the files and folders that a user names."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from conversion.dicom.encoded import PREAMBLE_BYTES, looks_like_dicom, refusing_damage
from conversion.dicom.header import Header, IncompleteImageError, read_header
from conversion.dicom.patterns import RolePatterns
from conversion.dicom.split import split_stacks
from conversion.dicom.stack import Stack
from conversion.errors import InputError


def find_files(paths: Iterable[Path]) -> list[Path]:
    """The DICOM files at or below these paths, whatever their names. A DICOMDIR stands for its folder."""
    visited: set[Path] = set()
    found: set[Path] = set()
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        start = path.parent if path.name.upper() == "DICOMDIR" else path
        found.update(_files_below(start.absolute(), visited) if start.is_dir() else [start.absolute()])
    return sorted((file for file in found if file.name.upper() != "DICOMDIR" and is_dicom(file)), key=str)


def _files_below(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Follows links, but enters no folder twice."""
    if (target := folder.resolve()) in visited:
        return
    visited.add(target)
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"{folder} cannot be listed: {error.strerror}. Check its permissions.") from error
    for entry in entries:
        if entry.is_dir():
            yield from _files_below(folder / entry.name, visited)
        else:
            yield folder / entry.name


def is_dicom(path: Path) -> bool:
    if not path.is_file():
        return False
    with refusing_damage(path), path.open("rb", buffering=0) as file:
        return looks_like_dicom(file.read(PREAMBLE_BYTES))


def find_stacks(paths: Iterable[Path], patterns: RolePatterns) -> list[Stack]:
    """Every stack at or below these paths."""
    return split_stacks(map(_header_or_remains, find_files(paths)), patterns)


def _header_or_remains(path: Path) -> Header:
    """A damaged file is never skipped, since an end slice leaves no gap. It spoils its stack, if known."""
    try:
        return read_header(path)
    except IncompleteImageError as error:
        if not error.header.layout.columns or error.header.groups[0].pixel_spacing_mm is None:
            raise
        return error.header
