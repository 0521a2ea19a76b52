"""Sorts the images of any number of series into regular stacks."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import groupby
from math import prod
from typing import NamedTuple

import numpy as np

from conversion.dicom import limits
from conversion.dicom.gaps import SAME_POSITION_MM
from conversion.dicom.geometry import COSINE_TOLERANCE, Planes, plane_axes
from conversion.dicom.header import Frame, FrameGroup, Header
from conversion.dicom.patterns import RolePatterns
from conversion.dicom.series import SeriesInfo
from conversion.dicom.stack import Slice, Stack
from conversion.grid import Grid
from conversion.terms import Role

_NO_GEOMETRY = "The position, orientation or pixel spacing is missing or invalid. Export the series again."


class _Image(NamedTuple):
    header: Header
    group: FrameGroup
    frame: Frame


def split_stacks(headers: Iterable[Header], patterns: RolePatterns) -> list[Stack]:
    """The stacks that these objects form. Their order and any duplicates make no difference."""
    images = [
        _Image(header, group, frame)
        for header in _distinct(headers)
        for group in header.groups
        for frame in group.frames
    ]
    stacks = []
    for identity, alike in _grouped(images, _identity).items():
        taken: set[str] = set()
        for parallel in _parallel_sets(alike):
            for run in _acquisitions(parallel):
                key = _key((identity, [round(value, 2) + 0.0 for value in _plane(run[0].group)]), taken)
                taken.add(key)
                stacks.append(_stack(key, run, patterns))
    stacks.sort(key=lambda stack: (stack.info.number or 0, stack.info.series_uid, stack.key))
    return [
        stack
        for _, series in groupby(stacks, lambda stack: stack.info.series_uid)
        for stack in _with_energy_roles(list(series))
    ]


def _with_energy_roles(series: list[Stack]) -> list[Stack]:
    """Two plain CT stacks of one series at different tube voltages are a dual-energy pair."""
    pair = sorted((stack for stack in series if stack.role is Role.CT), key=lambda stack: stack.info.kvp or 0)
    if len(pair) != 2 or not 0 < (pair[0].info.kvp or 0) < (pair[1].info.kvp or 0):
        return series
    reason = f"its series holds {pair[0].info.kvp:g} kV and {pair[1].info.kvp:g} kV"
    roles = {pair[0].key: Role.CT_LOW, pair[1].key: Role.CT_HIGH}
    return [
        stack.model_copy(update={"role": roles[stack.key], "role_reason": reason})
        if stack.key in roles
        else stack
        for stack in series
    ]


def _distinct(headers: Iterable[Header]) -> Iterator[Header]:
    """One header for each instance, the soundest of its copies. Copies that disagree all stay, unusable."""
    copies = defaultdict(list)
    for header in headers:
        copies[header.sop_instance_uid].append(header)
    for instance_uid, found in sorted(copies.items()):
        first, *others = sorted(found, key=lambda header: (header.problems, header.path))
        rivals = {header.groups: header for header in others if header.groups != first.groups}
        if rivals:
            clash = f"Different images share the UID {instance_uid}. Export the series again."
            yield from (
                header.model_copy(update={"problems": (clash,)}) for header in (first, *rivals.values())
            )
        else:
            yield first


def _grouped(images: list[_Image], key: Callable[[_Image], Hashable]) -> dict[Hashable, list[_Image]]:
    groups = defaultdict(list)
    for image in images:
        groups[key(image)].append(image)
    return groups


def _identity(image: _Image) -> Hashable:
    """What all the slices of one stack have in common, apart from their plane."""
    info = image.group.info
    return (
        (info.series_uid, info.frame_uid, *vars(info.patient).values()),
        (info.modality, info.description, info.image_type, info.value_label, image.group.part),
        (info.kvp, info.filter_type, info.kernel, info.energy_kev, info.echo_time_ms, info.inversion_time_ms),
        (image.header.layout.rows, image.header.layout.columns),
    )


def _plane(group: FrameGroup) -> tuple[float, ...]:
    return (*(group.orientation or (0.0,) * 6), *(group.pixel_spacing_mm or (0.0, 0.0)))


def _parallel_sets(images: list[_Image]) -> list[list[_Image]]:
    """Sets of images whose orientation and pixel spacing agree within rounding."""
    sets: dict[tuple[float, ...], list[_Image]] = {}
    for image in sorted(images, key=lambda image: _plane(image.group)):
        plane = _plane(image.group)
        if plane not in sets:
            near = (
                known
                for known in sets
                if all(abs(a - b) <= COSINE_TOLERANCE for a, b in zip(known, plane, strict=True))
            )
            plane = next(near, plane)
        sets.setdefault(plane, []).append(image)
    return list(sets.values())


def _acquisitions(images: list[_Image]) -> list[list[_Image]]:
    """Separate repeated passes over the same positions.

    The acquisition number alone does not mark a pass: a sequential CT counts it up at each rotation.
    """

    def place_count(some: list[_Image]) -> int:
        positions_mm = np.array([image.frame.position_mm or (0, 0, 0) for image in some])
        return len(np.unique(np.round(positions_mm / SAME_POSITION_MM), axis=0))

    places = place_count(images)
    if 1 < places < len(images):
        passes = _grouped(images, lambda image: image.group.acquisition_number)
        if all(place_count(run) == len(run) > places / 2 for run in passes.values()):
            return sorted(passes.values(), key=lambda run: run[0].group.acquisition_number or 0)
    return [images]


def _key(identity: object, taken: set[str]) -> str:
    key = hashlib.sha256(repr(identity).encode()).hexdigest()[:12]
    return _key(key, taken) if key in taken else key


def _stack(key: str, images: list[_Image], patterns: RolePatterns) -> Stack:
    header, group, _ = images[0]
    axes = None if group.orientation is None else plane_axes(group.orientation)
    problems = sorted({problem for image in images for problem in image.header.problems})
    if axes is None or group.pixel_spacing_mm is None or not all(image.frame.position_mm for image in images):
        info = _stack_info(images)
        role, reason = None, "it has no geometry"
        grid = Grid((len(images), header.layout.rows, header.layout.columns), (1.0, 1.0, 1.0))
        resampling = None
        problems.append(_NO_GEOMETRY)
    else:
        positions_mm = np.array([image.frame.position_mm for image in images])
        order = np.argsort(positions_mm @ axes[2], kind="stable")
        images = [images[index] for index in order]
        planes = Planes(
            axes, positions_mm[order], header.layout.rows, header.layout.columns, group.pixel_spacing_mm
        )
        info = _stack_info(images)
        role, reason = patterns.role_of(info, normal=axes[2])
        if role is not None and planes.is_one_plane:
            role, reason = None, "it is not a volume"
        problems += planes.problems(stated_spacing_mm=_stated_spacing_mm(images))
        # A CT's grid is also that of the maps, and planning systems take only axial ones.
        grid, resampling = planes.grid(upright=info.modality == "CT" and not info.own_output)
    voxel_count = max(prod(grid.shape), len(images) * header.layout.rows * header.layout.columns)
    if too_large := limits.excess("The volume", voxel_count, limits.MAX_VOXELS, "voxels"):
        problems.append(too_large)
    return Stack(
        key=key,
        info=info,
        role=role,
        role_reason=reason,
        grid=grid,
        slices=tuple(_slice(image) for image in images),
        problems=tuple(problems),
        resampling=resampling,
    )


def _stack_info(images: list[_Image]) -> SeriesInfo:
    times = (image.group.info.acquired_at for image in images)
    return images[0].group.info.model_copy(update={"acquired_at": min(filter(None, times), default=None)})


def _stated_spacing_mm(images: list[_Image]) -> float | None:
    """The widest spacing that the headers allow for. Some vendors state the gap, or a negative value."""
    groups = [image.group for image in images]
    if not all(group.slice_spacing_mm and group.thickness_mm for group in groups):
        return None
    return max(max(abs(group.slice_spacing_mm or 0), group.thickness_mm or 0) for group in groups)


def _slice(image: _Image) -> Slice:
    return Slice(
        path=image.header.path,
        sop_class_uid=image.header.sop_class_uid,
        sop_instance_uid=image.header.sop_instance_uid,
        frame=image.frame.index,
        position_mm=image.frame.position_mm or (0.0, 0.0, 0.0),
        layout=image.header.layout,
        rescale=image.frame.rescale,
    )
