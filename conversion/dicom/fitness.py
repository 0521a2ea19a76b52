"""What makes one image unfit for use, whatever the rest of its stack is like."""

from collections.abc import Iterator

from pydicom import uid

from conversion.dicom.encoded import LOSSLESS_SYNTAXES
from conversion.dicom.layout import PixelLayout
from conversion.dicom.recall import recalled
from conversion.dicom.tags import Tags

# These hold either kind of compression, so only LossyImageCompression can clear them.
_EITHER_SYNTAXES = (uid.JPEG2000, uid.HTJ2K)
_GREATEST_RESCALE = 1e20
"""Keeps every rescaled value finite in float32."""


def image_problems(tags: Tags, frames: list[Tags], layout: PixelLayout) -> Iterator[str]:
    syntax = layout.transfer_syntax_uid
    lossy = {frame.text("LossyImageCompression") for frame in frames}
    if "01" in lossy:
        yield "The images have been through lossy compression. Send the originals."
    elif syntax not in LOSSLESS_SYNTAXES and not (syntax in _EITHER_SYNTAXES and lossy == {"00"}):
        yield f"The transfer syntax {uid.UID(syntax).name} may be lossy. Send the originals."
    photometric = tags.text("PhotometricInterpretation")
    if layout.samples != 1 or photometric not in ("MONOCHROME1", "MONOCHROME2"):
        yield f"The pixels are {photometric!r}, not grey values. Send the original images."
    allocated, stored, high = layout.bits_allocated, layout.bits_stored, tags.integer("HighBit")
    if allocated not in (8, 16, 32) or not 0 < stored <= allocated or high not in (None, stored - 1):
        yield f"Pixels of {stored} bits in {allocated}, high bit {high}, cannot be read. Export them again."
    if layout.frames != len(frames):
        yield f"An object has {layout.frames} frames but describes {len(frames)}. Export it again."
    if "ModalityLUTSequence" in tags:
        yield "The values pass through a modality LUT. Export them with a slope and an intercept."
    elif not all(map(_has_known_scale, frames)):
        yield "The rescale slope or intercept is missing or unreadable. Export the series again."


@recalled
def _has_known_scale(frame: Tags) -> bool:
    """A CT must state its rescale. An MR need not, but what it states must be a number."""
    is_required = frame.text("Modality") == "CT" and frame.text("SOPClassUID") != uid.ParametricMapStorage
    if not (is_required or frame.text("RescaleSlope")):
        return True
    slope, intercept = frame.number("RescaleSlope"), frame.number("RescaleIntercept")
    return bool(slope and intercept is not None and abs(slope) + abs(intercept) < _GREATEST_RESCALE)
