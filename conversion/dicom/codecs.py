"""Lossless decompression of one frame.

pydicom's codec plugins hold the interpreter lock. Those of imagecodecs do not, so threads use every core.
"""

import struct
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import uid

_JPEG_2000_START = b"\xff\x4f\xff\x51"


def decompress(
    frame: bytes, transfer_syntax: str, shape: tuple[int, int], word: np.dtype[Any]
) -> NDArray[Any]:
    """The frame as unsigned `word`s. One that claims another shape is refused before it fills memory."""
    plane = np.empty(shape, word)
    if transfer_syntax == uid.RLELossless:
        plane[:] = np.frombuffer(imagecodecs.dicomrle_decode(frame, word, out=plane.nbytes), word).reshape(
            shape
        )
    elif transfer_syntax in uid.JPEGLSTransferSyntaxes:
        imagecodecs.jpegls_decode(frame, out=plane)
    elif transfer_syntax in uid.JPEG2000TransferSyntaxes:
        columns, rows = struct.unpack_from(">LL", frame, frame.index(_JPEG_2000_START) + 8)
        if (rows, columns) != shape:
            raise ValueError(f"a frame of {rows} x {columns} pixels in an image of {shape[0]} x {shape[1]}")
        plane[:] = imagecodecs.jpeg2k_decode(frame)
    else:
        # libjpeg fills a stream that ends early with grey instead of failing.
        if b"\xff\xd9" not in frame[-16:]:
            raise ValueError("a JPEG frame is cut short")
        imagecodecs.jpeg8_decode(frame, out=plane)
    return plane
