"""From one object's encoded pixels to real values."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.encaps import generate_frames

from conversion.dicom.codecs import decompress
from conversion.dicom.encoded import map_file, open_object, refusing_damage
from conversion.dicom.layout import PixelLayout
from conversion.dicom.rescale import Rescale
from conversion.errors import InputError
from conversion.terms import AIR_HU, DENSEST_HU

_INT16 = np.iinfo(np.int16)


class StoredImage:
    """An open object whose frames can be decoded, from several threads at once."""

    def __init__(self, path: Path, layout: PixelLayout) -> None:
        content = map_file(path)
        if not layout.describes(content):
            raise InputError(f"{path} is not the file that was first read. Read the series again.")
        self._path, self._layout = path, layout
        with refusing_damage(path):
            if layout.transfer_syntax_uid == uid.DeflatedExplicitVRLittleEndian:
                self._pixels = open_object(content).pixels
            else:
                self._pixels = memoryview(content)[layout.offset_bytes :][: layout.length_bytes]
            if layout.is_compressed:
                self._compressed = list(generate_frames(bytes(self._pixels), number_of_frames=layout.frames))

    def values(self, index: int, rescale: Rescale) -> NDArray[Any]:
        """One frame, rescaled, with air in place of padding. It is int16 where that is exact."""
        with refusing_damage(self._path):
            stored = self._stored(index)
        values = _rescaled(stored, rescale.slope, rescale.intercept)
        if rescale.padding:
            values[_padding(stored, *rescale.padding, rescale)] = AIR_HU
        return values

    def _stored(self, index: int) -> NDArray[Any]:
        layout, syntax = self._layout, self._layout.transfer_syntax_uid
        word, shape = np.dtype(f"u{layout.bits_allocated // 8}"), (layout.rows, layout.columns)
        if layout.is_compressed:
            words = decompress(self._compressed[index], syntax, shape, word)
        else:
            ordered = word.newbyteorder(">" if syntax == uid.ExplicitVRBigEndian else "<")
            offset_bytes = index * layout.decoded_bytes // layout.frames
            words = np.ndarray(shape, ordered, self._pixels, offset_bytes).astype(word, copy=False)
        stored = words.view(f"i{word.itemsize}") if layout.is_signed else words
        # Unused bits may hold an overlay, or lack the sign.
        if unused := layout.bits_allocated - layout.bits_stored:
            stored = stored << unused
            stored >>= unused
        return stored


def _rescaled(stored: NDArray[Any], slope: float, intercept: float) -> NDArray[Any]:
    ends = [int(stored.min()) * slope + intercept, int(stored.max()) * slope + intercept]
    fits = _INT16.min <= min(ends) and max(ends) <= _INT16.max
    if fits and slope == 1 and intercept == round(intercept):
        # Both terms may wrap around. Their sum fits, so it is still right.
        return np.asarray(np.add(stored, np.int64(intercept), dtype=np.int16, casting="unsafe"))
    values = stored * slope + intercept
    return np.asarray(values, np.int16 if fits and np.array_equal(values, np.rint(values)) else np.float32)


def _padding(stored: NDArray[Any], least: int, greatest: int, rescale: Rescale) -> NDArray[np.bool_]:
    padding = (stored >= least) & (stored <= greatest)
    least_hu, greatest_hu = sorted(bound * rescale.slope + rescale.intercept for bound in (least, greatest))
    if greatest_hu > AIR_HU and least_hu <= DENSEST_HU:
        # Tissue can have this value too, so only what reaches the image's edge is padding.
        from scipy import ndimage

        padding &= ~ndimage.binary_fill_holes(~padding)
    return np.asarray(padding)
