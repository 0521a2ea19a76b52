"""A DICOM file opened as far as its pixel data, which is located but not read."""

import mmap
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pydicom import uid
from pydicom.charset import convert_encodings

from conversion.dicom import limits
from conversion.dicom.elements import UNDEFINED_LENGTH, ByteOrder, Content, is_explicit, read_elements
from conversion.dicom.tags import Tags
from conversion.errors import InputError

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
PREAMBLE_BYTES = 132
_AFTER_FILE_META = 0x00030000
_PIXEL_DATA = 0x7FE00010
_FIRST_TAG = re.compile(rb"[\x02\x08]\0[\0-\x16]\0")
_END_OF_FRAGMENTS = b"\xfe\xff\xdd\xe0\0\0\0\0"
_PARSER_ERRORS = (
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
    struct.error,
    zlib.error,
)


@dataclass(frozen=True, slots=True)
class EncodedObject:
    """`pixels` is the value of PixelData, and is empty if that is absent or cut short."""

    tags: Tags
    transfer_syntax: str
    pixel_offset: int
    pixels: memoryview
    is_compressed: bool


def looks_like_dicom(start: bytes) -> bool:
    """Whether a file's first bytes are a preamble, or the bare data set that some archives export."""
    return start[128:132] == b"DICM" or _FIRST_TAG.match(start) is not None


def map_file(path: Path) -> Content:
    """The file's bytes, of which only those that are touched get read."""
    with refusing_damage(path), path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _PARSER_ERRORS as error:
        raise InputError(f"{path} cannot be read as DICOM ({error}). Export or send it again.") from error


def read_file_meta(content: Content) -> tuple[Tags, int]:
    """The file meta, which may be empty, and the offset of the data set."""
    if not looks_like_dicom(content[:PREAMBLE_BYTES]):
        raise ValueError("it does not start as a DICOM file does")
    offset = PREAMBLE_BYTES if content[128:132] == b"DICM" else 0
    explicit = is_explicit(content, offset)
    elements, offset = read_elements(content, offset, "<", explicit=explicit, stop_tag=_AFTER_FILE_META)
    return Tags(elements, ["ascii"]), offset


def open_object(content: Content) -> EncodedObject:
    """Parse a whole file's bytes. Call this under `refusing_damage`."""
    meta, offset = read_file_meta(content)
    syntax = meta.text("TransferSyntaxUID") or uid.ImplicitVRLittleEndian
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        content, offset = inflater.decompress(content[offset:], limits.MAX_DECODED_BYTES + 1), 0
        limits.refuse_excess("The inflated object", len(content), limits.MAX_DECODED_BYTES, "bytes")
    order: ByteOrder = ">" if syntax == uid.ExplicitVRBigEndian else "<"
    explicit = is_explicit(content, offset)
    elements, offset = read_elements(content, offset, order, explicit=explicit, stop_tag=_PIXEL_DATA)
    encodings = _encodings(Tags(elements, ["ascii"]).codes("SpecificCharacterSet"))
    tags = Tags({**meta.elements, **elements}, encodings)
    start, end, is_compressed = _locate_pixels(content, offset, order, explicit=explicit)
    return EncodedObject(tags, syntax, start, memoryview(content)[start:end], is_compressed)


@lru_cache(maxsize=32)
def _encodings(character_sets: tuple[str, ...]) -> list[str]:
    return convert_encodings(list(character_sets))


def _locate_pixels(
    content: Content, offset: int, order: ByteOrder, *, explicit: bool
) -> tuple[int, int, bool]:
    """Where the value of PixelData starts and ends, and whether it is in fragments."""
    layout = order + ("HH4xL" if explicit else "HHL")
    start = offset + struct.calcsize(layout)
    if start <= len(content):
        group, element, length = struct.unpack_from(layout, content, offset)
        is_compressed = length == UNDEFINED_LENGTH
        end = content.rfind(_END_OF_FRAGMENTS, start) if is_compressed else start + length
        if group << 16 | element == _PIXEL_DATA and start <= end <= len(content):
            return start, end, is_compressed
    return 0, 0, False
