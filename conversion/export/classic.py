"""A map as a classic single-frame CT series, the one form that every planning system loads."""

from pathlib import Path

from pydicom import Dataset
from pydicom.uid import CTImageStorage

from conversion.export.files import decimals, item
from conversion.export.identity import MAP_IDENTITIES
from conversion.export.planning_grid import on_planning_grid
from conversion.export.slices import write_slices
from conversion.export.units import MEANINGS, scale_sentence
from conversion.terms import Quantity
from conversion.volume import Volume

NOMINAL_KVP = 120.0
"""Planning systems want a tube voltage even in an image that no tube made."""


def write_classic(
    series: Dataset, volume: Volume, quantity: Quantity, folder: Path, *, kvp: float | None
) -> list[Path]:
    series.update(ct_attributes(quantity))
    series.KVP = decimals([kvp or NOMINAL_KVP])
    volume = on_planning_grid(volume, outside=MEANINGS[quantity].air)
    return write_slices(series, volume, folder, stem=quantity)


def ct_attributes(quantity: Quantity) -> Dataset:
    """What presents stored values as CT numbers. Only a map to plan on is called HU."""
    meaning = MEANINGS[quantity]
    return item(
        SOPClassUID=CTImageStorage,
        Modality="CT",
        ImageType=["DERIVED", "SECONDARY", "AXIAL"],
        DerivationDescription=scale_sentence(quantity),
        ConvolutionKernel=MAP_IDENTITIES[quantity].device,
        AcquisitionNumber=1,
        RescaleSlope=1,
        RescaleIntercept=0,
        RescaleType="HU" if meaning.for_planning else "US",
        WindowCenter=meaning.window[0],
        WindowWidth=meaning.window[1],
    )
