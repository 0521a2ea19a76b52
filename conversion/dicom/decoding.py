"""From an object's encoded pixels to real values."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom.pixels import get_decoder

from conversion.dicom.attributes import frame_tags
from conversion.dicom.encoded import map_file, open_object, refusing_damage
from conversion.dicom.stack import Slice

AIR_HU = -1000


def rescaled_frames(path: Path, slices: Sequence[Slice]) -> Iterator[NDArray[Any]]:
    with refusing_damage(path):
        encoded = open_object(map_file(path))
        tags = encoded.tags
        frames = list(frame_tags(tags))
        for member in slices:
            stored, _ = get_decoder(encoded.transfer_syntax).as_array(
                bytes(encoded.pixels) if len(frames) == 1 else encoded.pixels,
                index=member.frame or 0,
                rows=tags.integer("Rows"),
                columns=tags.integer("Columns"),
                number_of_frames=len(frames),
                samples_per_pixel=1,
                bits_allocated=tags.integer("BitsAllocated"),
                bits_stored=tags.integer("BitsStored"),
                pixel_representation=tags.integer("PixelRepresentation"),
                photometric_interpretation="MONOCHROME2",
                pixel_keyword=encoded.pixel_keyword,
            )
            frame = frames[member.frame or 0]
            values = stored * np.float32(frame.number("RescaleSlope") or 1) + np.float32(
                frame.number("RescaleIntercept") or 0
            )
            whole = values.astype(np.int16)
            yield whole if np.array_equal(whole, values) else values
