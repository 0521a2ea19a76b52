"""What one DICOM object says about itself, without its pixels."""

import re
from itertools import islice
from math import prod
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydicom import uid

from conversion.dicom import limits
from conversion.dicom.attributes import frame_tags, series_info
from conversion.dicom.encoded import Content, EncodedObject, map_file, open_object, refusing_damage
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
LOSSLESS_SYNTAXES = (
    uid.ExplicitVRLittleEndian,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.RLELossless,
    uid.DeflatedExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
)
# These may hold either kind of compression, so only LossyImageCompression can clear them.
_EITHER_SYNTAXES = (uid.JPEG2000, uid.HTJ2K)
# Leading zeros break the standard's rule, but old scanners write them and they do no harm.
_UID = re.compile(r"(?=.{1,64}\Z)[0-9]+(\.[0-9]+)*")


class Frame(BaseModel, frozen=True):
    """`index` counts from 0, and is None in a single-frame object."""

    index: int | None
    position_mm: Vector | None


class FrameGroup(BaseModel, frozen=True):
    """The frames of one object that differ only in position. Absent geometry is None.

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
    transfer_syntax_uid: str
    rows: int
    columns: int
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
    """Read the header from a whole file's bytes. `path` is only recorded.

    Damage, an invalid UID and a size beyond the limits are refused. What only makes the image unfit
    for use is listed in `problems`.
    """
    limits.refuse_excess(str(path), len(content), limits.MAX_OBJECT_BYTES, "bytes")
    with refusing_damage(path):
        encoded = open_object(content)
        tags = encoded.tags
        if not (sop_class_uid := tags.text("SOPClassUID", "MediaStorageSOPClassUID")):
            raise ValueError("it has no SOP class")
        is_own_map = (
            sop_class_uid == uid.ParametricMapStorage and tags.text("Manufacturer") == OWN_MANUFACTURER
        )
        is_complete = True
        if sop_class_uid in SCAN_CLASSES or is_own_map:
            _refuse_invalid_uids(tags, path)
            decoded_bytes = _decoded_bytes_within_limits(tags, path)
            is_complete = len(encoded.pixels) >= (1 if encoded.is_compressed else decoded_bytes) > 0
            frames = list(islice(frame_tags(tags), limits.MAX_FRAMES + 1))
            groups, problems = _groups(frames), _problems(encoded, frames)
        else:
            groups, problems = (FrameGroup(**_shared_fields(tags), frames=()),), ()
        header = Header(
            path=path,
            sop_class_uid=sop_class_uid,
            sop_instance_uid=tags.text("SOPInstanceUID"),
            transfer_syntax_uid=encoded.transfer_syntax,
            rows=tags.integer("Rows") or 0,
            columns=tags.integer("Columns") or 0,
            groups=groups,
            problems=problems,
        )
    if not is_complete:
        error = IncompleteImageError(
            f"The pixels of {path} are missing or cut short. Export or send it again."
        )
        error.header = header.model_copy(update={"problems": (str(error),)})
        raise error
    return header


def _refuse_invalid_uids(tags: Tags, path: Path) -> None:
    for keyword in ("SOPInstanceUID", "SeriesInstanceUID"):
        if not _UID.fullmatch(value := tags.text(keyword)):
            raise InputError(f"The {keyword} {value[:80]!r} of {path} is not a UID. Export or send it again.")


def _decoded_bytes_within_limits(tags: Tags, path: Path) -> int:
    count = tags.integer("NumberOfFrames") or 1
    limits.refuse_excess(str(path), count, limits.MAX_FRAMES, "frames")
    frame_bits = prod(tags.integer(keyword) or 0 for keyword in ("Rows", "Columns", "BitsAllocated"))
    decoded_bytes = count * (tags.integer("SamplesPerPixel") or 1) * frame_bits // 8
    limits.refuse_excess(str(path), decoded_bytes, limits.MAX_DECODED_BYTES, "bytes once decoded")
    return decoded_bytes


def _shared_fields(tags: Tags) -> dict[str, Any]:
    orientation, spacing_mm = tags.numbers("ImageOrientationPatient"), tags.numbers("PixelSpacing")
    part = (
        tags.text("StackID"),
        tags.integer("TemporalPositionIndex", "TemporalPositionIdentifier"),
        tags.integer("EchoNumbers"),
        tags.number("DiffusionBValue"),
    )
    return {
        "info": series_info(tags),
        "orientation": orientation if len(orientation) == 6 else None,
        "pixel_spacing_mm": spacing_mm[::-1] if len(spacing_mm) == 2 and min(spacing_mm) > 0 else None,
        "thickness_mm": tags.number("SliceThickness"),
        "slice_spacing_mm": tags.number("SpacingBetweenSlices"),
        "acquisition_number": tags.integer("FrameAcquisitionNumber", "AcquisitionNumber"),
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
            )
        )
    return tuple(FrameGroup(**dict(fields), frames=tuple(group)) for fields, group in members.items())


def _problems(encoded: EncodedObject, frames: list[Tags]) -> tuple[str, ...]:
    tags, syntax = encoded.tags, encoded.transfer_syntax
    problems = []
    lossy = tags.text("LossyImageCompression")
    if any(frame.text("LossyImageCompression") == "01" for frame in frames):
        problems.append("The images have been through lossy compression. Send the originals.")
    elif syntax not in LOSSLESS_SYNTAXES and not (syntax in _EITHER_SYNTAXES and lossy == "00"):
        problems.append(f"The transfer syntax {uid.UID(syntax).name} may be lossy. Send the originals.")
    if (photometric := tags.text("PhotometricInterpretation")) not in ("MONOCHROME1", "MONOCHROME2"):
        problems.append(f"The pixels are {photometric!r}, not grey values. Send the original images.")
    allocated, stored, high = map(tags.integer, ("BitsAllocated", "BitsStored", "HighBit"))
    if (
        allocated not in (8, 16, 32)
        or not 0 < (stored or 0) <= allocated
        or high not in (None, (stored or 0) - 1)
    ):
        problems.append(
            f"Pixels of {stored} bits in {allocated} with high bit {high} cannot be read. Export them again."
        )
    if (count := tags.integer("NumberOfFrames") or 1) != len(frames):
        problems.append(f"An object has {count} frames but describes {len(frames)}. Export it again.")
    if tags.text("Modality") == "CT" and not all(
        frame.number("RescaleSlope") and frame.number("RescaleIntercept") is not None for frame in frames
    ):
        problems.append("The rescale slope or intercept is missing, so HU are unknown. Export it again.")
    if "ModalityLUTSequence" in tags:
        problems.append("The values pass through a modality LUT. Export them with a slope and an intercept.")
    return tuple(problems)
