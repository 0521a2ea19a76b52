"""What a frame's stored pixel values mean."""

from pydantic import BaseModel
from pydicom import uid

from conversion.dicom.recall import recalled
from conversion.dicom.tags import Tags
from conversion.export.identity import QUANTITY_OF_DEVICE


class Rescale(BaseModel, frozen=True):
    """`padding` is the least and greatest stored value that marks a pixel outside a CT's reconstruction."""

    slope: float = 1.0
    intercept: float = 0.0
    padding: tuple[int, int] | None = None


@recalled
def frame_rescale(tags: Tags) -> Rescale:
    if tags.text("SOPClassUID") == uid.ParametricMapStorage:
        return _map_rescale(tags)
    stated = tags.numbers("PixelPaddingValue") + tags.numbers("PixelPaddingRangeLimit")
    # Implicit VR does not say whether these are signed, and explicit VR often says it wrongly.
    least = -(2**15) if tags.integer("PixelRepresentation") else 0
    bounds = [(int(value) - least) % 2**16 + least for value in stated]
    return Rescale(
        slope=tags.number("RescaleSlope") or 1.0,
        intercept=tags.number("RescaleIntercept") or 0.0,
        padding=(min(bounds), max(bounds)) if bounds and tags.text("Modality") == "CT" else None,
    )


def _map_rescale(tags: Tags) -> Rescale:
    """Our maps read the same in either format: as the stored values of their quantity."""
    label, intercept = tags.text("LUTLabel"), tags.number("RealWorldValueIntercept") or 0.0
    if (quantity := QUANTITY_OF_DEVICE.get(label)) is None:
        raise ValueError(f"it maps the unknown quantity {label!r}")
    return Rescale(intercept=round((intercept - quantity.intercept) / quantity.slope))
