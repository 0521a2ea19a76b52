"""Finds and picks volumes among the files and folders that a user names."""

import os
from collections.abc import Iterable, Iterator, Sequence
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING

from conversion.dicom import limits
from conversion.dicom.encoded import PREAMBLE_BYTES, looks_like_dicom, refusing_damage
from conversion.dicom.header import Header, IncompleteImageError, read_header
from conversion.dicom.patterns import RolePatterns, load_patterns
from conversion.dicom.split import split_stacks
from conversion.dicom.stack import Stack
from conversion.errors import InputError
from conversion.terms import Role

if TYPE_CHECKING:
    from conversion.volume import Volume


def find_files(paths: Iterable[Path]) -> list[Path]:
    """The DICOM files at or below these paths, whatever their names. A DICOMDIR stands for its folder."""
    visited: set[Path] = set()
    found: set[Path] = set()
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        start = path.parent if path.name.upper() == "DICOMDIR" else path
        found.update(_files_below(start.absolute(), visited) if start.is_dir() else [start.absolute()])
    return sorted((file for file in found if file.name.upper() != "DICOMDIR" and _is_dicom(file)), key=str)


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


def _is_dicom(path: Path) -> bool:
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


def stacks_by_role(stacks: Sequence[Stack], roles: Iterable[Role]) -> dict[Role, Stack]:
    """The one usable stack for each role, all of one patient."""
    chosen = {}
    for role in roles:
        candidates = [stack for stack in stacks if stack.role == role]
        if not candidates:
            found = "; ".join(f"{stack.label} is {stack.role or 'unused'}" for stack in stacks)
            raise InputError(
                f"No volume has the role {role} ({found or 'no CT or MR images were found'}). "
                "Add that series, or run `rhonode inspect` to see how roles were given."
            )
        chosen[role] = _only(candidates, f"volumes have the role {role}")
    for stack in chosen.values():
        for other in chosen.values():
            if difference := stack.info.patient.difference(other.info.patient):
                raise InputError(
                    f"{stack.label} and {other.label} are of different patients: the {difference} differs. "
                    "Give the scans of one patient."
                )
    return chosen


def _only(stacks: Sequence[Stack], description: str) -> Stack:
    if len(stacks) > 1:
        labels = "; ".join(stack.label for stack in stacks)
        raise InputError(f"{len(stacks)} {description}: {labels}. Give only the one to use.")
    stacks[0].require_usable()
    return stacks[0]


def image_stack(path: Path) -> Stack | None:
    """The one volume in a DICOM folder or file, whatever its role. A file of another format gives None."""
    if path.is_file() and not _is_dicom(path):
        return None
    stacks = find_stacks([path], load_patterns())
    if not stacks:
        raise InputError(f"{path} holds no CT or MR images. Give a folder with one series.")
    # A single localizer often lies beside the scan.
    volumes = [stack for stack in stacks if len(stack.slices) > 1]
    return _only(volumes or stacks, f"volumes are in {path}")


def read_image(path: Path) -> "Volume":
    """The one volume in a DICOM folder or file, whatever its role, or in any file that SimpleITK reads."""
    # Imported here, so that finding and inspecting files stays quick to start.
    import SimpleITK as sitk

    from conversion.dicom.pixels import load_volume
    from conversion.volume import Volume

    if stack := image_stack(path):
        return load_volume(stack)
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        if reader.GetDimension() != 3 or reader.GetNumberOfComponents() != 1:
            raise InputError(
                f"{path} has {reader.GetDimension()} dimensions and {reader.GetNumberOfComponents()} "
                "values a voxel. Give a 3D image of single values."
            )
        limits.refuse_excess(str(path), prod(reader.GetSize()), limits.MAX_VOXELS, "voxels")
        return Volume.from_sitk(reader.Execute())
    except RuntimeError as error:
        raise InputError(
            f"{path} cannot be read as an image. Give a DICOM folder, or a NIfTI, NRRD or MetaImage file."
        ) from error
