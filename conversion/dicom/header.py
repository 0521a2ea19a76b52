"""What one DICOM object says about itself, without its pixels."""

import re
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydicom import uid

from conversion.dicom import limits
from conversion.dicom.attributes import frame_tags, series_info
from conversion.dicom.elements import Content
from conversion.dicom.encoded import map_file, open_object, refusing_damage
from conversion.dicom.fitness import image_problems
from conversion.dicom.layout import PixelLayout, pixel_layout
from conversion.dicom.recall import recalled
from conversion.dicom.rescale import Rescale, frame_rescale
from conversion.dicom.series import OWN_MANUFACTURER, SeriesInfo
from conversion.dicom.tags import Tags
from conversion.errors import InputError
from conversion.grid import Vector

SCAN_CLASSES = (
    uid.CTImageStorage,
    uid.EnhancedCTImageStorage,
    uid.LegacyConvertedEnhancedCTImageStorage,
    uid.MRImageStorage,
    uid.EnhancedMRImageStorage,
    uid.LegacyConvertedEnhancedMRImageStorage,
)
# Leading zeros break the standard's rule, but old scanners write them and they do no harm.
_UID = re.compile(r"(?=.{1,64}\Z)[0-9]+(\.[0-9]+)*")


class Frame(BaseModel, frozen=True):
    """`index` counts from 0, and is None in a single-frame object."""

    index: int | None
    position_mm: Vector | None
    rescale: Rescale


class FrameGroup(BaseModel, frozen=True):
    """The frames of one object that differ only in position and rescale. Absent geometry is None.

    `orientation` is the direction along a row, then down a column. `pixel_spacing_mm` follows that
    order, which is the reverse of DICOM's. `part` tells apart stacks that are otherwise alike.
    """

    info: SeriesInfo
    orientation: tuple[float, float, float, float, float, float] | None
    pixel_spacing_mm: tuple[float, float] | None
    thickness_mm: float | None
    slice_spacing_mm: float | None
    acquisition_number: int | None
    part: str
    frames: tuple[Frame, ...]


class Header(BaseModel, frozen=True):
    """There is always one group. It has no frames in an object that is not part of a volume."""

    path: Path
    sop_class_uid: str
    sop_instance_uid: str
    layout: PixelLayout
    groups: tuple[FrameGroup, ...]
    problems: tuple[str, ...]

    @property
    def info(self) -> SeriesInfo:
        return self.groups[0].info


class IncompleteImageError(InputError):
    """An image's pixels are missing or cut short. `header` lists that among its problems."""

    header: Header


def read_header(path: Path) -> Header:
    return parse_header(map_file(path), path)


def parse_header(content: Content, path: Path) -> Header:
    """Read the header from a whole file's bytes. `path` is only recorded, and must come to hold these bytes.

    Damage, an invalid UID and a size beyond the limits are refused. What only makes the image unfit
    for use is listed in `problems`.
    """
    limits.refuse_excess(str(path), len(content), limits.MAX_OBJECT_BYTES, "bytes")
    with refusing_damage(path):
        encoded = open_object(content)
        tags = encoded.tags
        if not (sop_class_uid := tags.text("SOPClassUID", "MediaStorageSOPClassUID")):
            raise ValueError("it has no SOP class")
        layout = pixel_layout(encoded, content)
        is_volume = sop_class_uid in SCAN_CLASSES or (
            sop_class_uid == uid.ParametricMapStorage and tags.text("Manufacturer") == OWN_MANUFACTURER
        )
        if is_volume:
            _refuse_invalid_uids(tags, path)
            limits.refuse_excess(str(path), layout.frames, limits.MAX_FRAMES, "frames")
            limits.refuse_excess(
                str(path), layout.decoded_bytes, limits.MAX_DECODED_BYTES, "bytes once decoded"
            )
            frames = list(islice(frame_tags(tags), limits.MAX_FRAMES + 1))
            groups, problems = _groups(frames), tuple(image_problems(tags, frames, layout))
        else:
            groups, problems = (FrameGroup(**_shared_fields(tags), frames=()),), ()
        header = Header(
            path=path,
            sop_class_uid=sop_class_uid,
            sop_instance_uid=tags.text("SOPInstanceUID"),
            layout=layout,
            groups=groups,
            problems=problems,
        )
    if is_volume and not layout.is_complete:
        error = IncompleteImageError(f"The pixels of {path} are missing or cut short. Send it again.")
        error.header = header.model_copy(update={"problems": (str(error),)})
        raise error
    return header


def _refuse_invalid_uids(tags: Tags, path: Path) -> None:
    for keyword in ("SOPInstanceUID", "SeriesInstanceUID"):
        if not _UID.fullmatch(value := tags.text(keyword)):
            raise InputError(f"The {keyword} {value[:80]!r} of {path} is not a UID. Export or send it again.")


def _shared_fields(tags: Tags) -> dict[str, Any]:
    number = tags.integer("FrameAcquisitionNumber", "AcquisitionNumber")
    return {"info": series_info(tags), "acquisition_number": number, **_stack_fields(tags)}


@recalled
def _stack_fields(tags: Tags) -> dict[str, Any]:
    orientation, spacing_mm = tags.numbers("ImageOrientationPatient"), tags.numbers("PixelSpacing")
    is_plausible = len(spacing_mm) == 2 and all(0.001 <= step_mm <= 100 for step_mm in spacing_mm)
    part = (
        tags.text("StackID"),
        tags.integer("TemporalPositionIndex", "TemporalPositionIdentifier"),
        tags.integer("EchoNumbers"),
        tags.number("DiffusionBValue"),
    )
    return {
        "orientation": orientation if len(orientation) == 6 else None,
        "pixel_spacing_mm": spacing_mm[::-1] if is_plausible else None,
        "thickness_mm": tags.number("SliceThickness"),
        "slice_spacing_mm": tags.number("SpacingBetweenSlices"),
        "part": "/".join(str(value or "") for value in part),
    }


def _groups(frames: list[Tags]) -> tuple[FrameGroup, ...]:
    members: dict[tuple[tuple[str, Any], ...], list[Frame]] = {}
    for index, tags in enumerate(frames):
        position_mm = tags.numbers("ImagePositionPatient")
        members.setdefault(tuple(_shared_fields(tags).items()), []).append(
            Frame(
                index=index if "PerFrameFunctionalGroupsSequence" in tags else None,
                position_mm=position_mm if len(position_mm) == 3 else None,
                rescale=frame_rescale(tags),
            )
        )
    return tuple(FrameGroup(**dict(fields), frames=tuple(group)) for fields, group in members.items())
