"""From one object's encoded pixels to real values."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.encaps import generate_frames

from conversion.dicom.attributes import frame_tags
from conversion.dicom.codecs import decompress
from conversion.dicom.encoded import map_file, open_object, refusing_damage
from conversion.dicom.tags import Tags
from conversion.export.identity import MAP_IDENTITIES

AIR_HU = -1000
_DENSEST_TISSUE_HU = 3071
_INT16 = np.iinfo(np.int16)


class StoredImage:
    """An open object whose frames can be decoded, from several threads at once."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with refusing_damage(path):
            self._encoded = open_object(map_file(path))
            tags = self._encoded.tags
            self._frames = list(frame_tags(tags))
            self._compressed = (
                list(generate_frames(bytes(self._encoded.pixels), number_of_frames=len(self._frames)))
                if self._encoded.is_compressed
                else []
            )
        self.sop_instance_uid = tags.text("SOPInstanceUID")
        self.shape = (tags.integer("Rows") or 0, tags.integer("Columns") or 0)

    def values(self, index: int) -> NDArray[Any]:
        """One frame, rescaled, with air in place of padding. It is int16 where that is exact."""
        with refusing_damage(self._path):
            tags, stored = self._frames[index], self._stored(index)
            slope, intercept = _rescale(tags)
            values = _rescaled(stored, slope, intercept)
            if (padding := _padding(tags, stored, slope, intercept)) is not None:
                values[padding] = AIR_HU
            return values

    def _stored(self, index: int) -> NDArray[Any]:
        tags, syntax = self._encoded.tags, self._encoded.transfer_syntax
        bits = tags.integer("BitsAllocated") or 0
        word = np.dtype(f"u{bits // 8}")
        if self._compressed:
            words = decompress(self._compressed[index], syntax, self.shape, word)
        else:
            count = self.shape[0] * self.shape[1]
            ordered = word.newbyteorder(">" if syntax == uid.ExplicitVRBigEndian else "<")
            words = np.frombuffer(self._encoded.pixels, ordered, count, index * count * word.itemsize)
            words = words.astype(word, copy=False).reshape(self.shape)
        stored = words.view(f"i{word.itemsize}") if tags.integer("PixelRepresentation") else words
        # Unused bits may hold an overlay, or lack the sign.
        if unused := bits - (tags.integer("BitsStored") or bits):
            stored = stored << unused
            stored >>= unused
        return stored


def _rescale(tags: Tags) -> tuple[float, float]:
    if tags.text("SOPClassUID") == uid.ParametricMapStorage:
        # Our maps read the same in either format: as the stored values of their quantity.
        for quantity, identity in MAP_IDENTITIES.items():
            if identity.device == tags.text("LUTLabel"):
                intercept = tags.number("RealWorldValueIntercept") or 0.0
                return 1.0, round((intercept - quantity.intercept) / quantity.slope)
        raise ValueError(f"it maps the unknown quantity {tags.text('LUTLabel')!r}")
    return tags.number("RescaleSlope") or 1.0, tags.number("RescaleIntercept") or 0.0


def _rescaled(stored: NDArray[Any], slope: float, intercept: float) -> NDArray[Any]:
    ends = [int(stored.min()) * slope + intercept, int(stored.max()) * slope + intercept]
    fits = _INT16.min <= min(ends) and max(ends) <= _INT16.max
    if fits and slope == 1 and intercept == round(intercept):
        # Both terms may wrap around. Their sum fits, so it is still right.
        return np.asarray(np.add(stored, np.int64(intercept), dtype=np.int16, casting="unsafe"))
    values = stored * slope + intercept
    return np.asarray(values, np.int16 if fits and np.array_equal(values, np.rint(values)) else np.float32)


def _padding(tags: Tags, stored: NDArray[Any], slope: float, intercept: float) -> NDArray[np.bool_] | None:
    """The pixels of a CT that lie outside its reconstruction."""
    stated = tags.numbers("PixelPaddingValue") + tags.numbers("PixelPaddingRangeLimit")
    if not stated or tags.text("Modality") != "CT":
        return None
    # Implicit VR does not say whether these are signed, and explicit VR often says it wrongly.
    bounds = np.array(stated, np.int32).astype(np.int16 if stored.dtype.kind == "i" else np.uint16).tolist()
    padding = (stored >= min(bounds)) & (stored <= max(bounds))
    least_hu, most_hu = sorted(bound * slope + intercept for bound in (min(bounds), max(bounds)))
    if most_hu > AIR_HU and least_hu <= _DENSEST_TISSUE_HU:
        # Tissue can have this value too, so only what reaches the image's edge is padding.
        from scipy import ndimage

        padding &= ~ndimage.binary_fill_holes(~padding)
    return np.asarray(padding)
