"""Where an object's pixels lie and how they are stored, so that loading need not parse it again."""

import zlib
from typing import Any

from pydantic import BaseModel

from conversion.dicom.elements import Content
from conversion.dicom.encoded import EncodedObject
from conversion.dicom.recall import recalled
from conversion.dicom.tags import Tags


class PixelLayout(BaseModel, frozen=True):
    """`checksum` covers the file up to `offset_bytes`, and shows that it is still the one that was read."""

    transfer_syntax_uid: str
    offset_bytes: int
    length_bytes: int
    checksum: int
    frames: int
    rows: int
    columns: int
    samples: int
    bits_allocated: int
    bits_stored: int
    is_signed: bool
    is_compressed: bool

    @property
    def decoded_bytes(self) -> int:
        return self.frames * self.rows * self.columns * self.samples * self.bits_allocated // 8

    @property
    def is_complete(self) -> bool:
        return self.decoded_bytes > 0 and self.length_bytes >= (
            1 if self.is_compressed else self.decoded_bytes
        )

    def describes(self, content: Content) -> bool:
        return _checksum(content, self.offset_bytes) == self.checksum


def pixel_layout(encoded: EncodedObject, content: Content) -> PixelLayout:
    return PixelLayout(
        transfer_syntax_uid=encoded.transfer_syntax,
        offset_bytes=encoded.pixel_offset,
        length_bytes=len(encoded.pixels),
        checksum=_checksum(content, encoded.pixel_offset),
        is_compressed=encoded.is_compressed,
        **_pixel_format(encoded.tags),
    )


@recalled
def _pixel_format(tags: Tags) -> dict[str, Any]:
    return {
        "frames": tags.integer("NumberOfFrames") or 1,
        "rows": tags.integer("Rows") or 0,
        "columns": tags.integer("Columns") or 0,
        "samples": tags.integer("SamplesPerPixel") or 1,
        "bits_allocated": tags.integer("BitsAllocated") or 0,
        "bits_stored": tags.integer("BitsStored") or 0,
        "is_signed": bool(tags.integer("PixelRepresentation")),
    }


def _checksum(content: Content, length_bytes: int) -> int:
    return zlib.crc32(memoryview(content)[:length_bytes])
