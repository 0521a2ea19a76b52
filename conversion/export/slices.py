"""A volume as one file per slice. What the slices share is encoded only once."""

from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.datadict import keyword_dict

from conversion.export.encoding import pixel_data_header, text_element
from conversion.export.files import UTF_8, decimals, encoded, item, new_uid, write_file
from conversion.grid import Grid
from conversion.volume import Volume


def write_slices(series: Dataset, volume: Volume, folder: Path, *, stem: str) -> list[Path]:
    """Write int16 voxels. `series` holds every attribute but the geometry, pixels and instance identity."""
    shared = {
        int(element.tag): encoded(Dataset({element.tag: element}))
        for element in (*series, *plane_attributes(volume.grid))
    }
    paths = []
    for index, pixels in enumerate(volume.voxels):
        own = slice_attributes(volume.grid, index)
        elements = shared | {keyword_dict[name]: text_element(name, text) for name, text in own.items()}
        parts = (
            b"".join([*map(elements.__getitem__, sorted(elements)), pixel_data_header(pixels.nbytes)]),
            np.ascontiguousarray(pixels.astype("<i2", casting="equiv", copy=False)).data,
        )
        path = folder / f"{stem}-{index + 1:04d}.dcm"
        paths.append(write_file(path, series.SOPClassUID, own["SOPInstanceUID"], parts))
    return paths


def plane_attributes(grid: Grid) -> Dataset:
    """The geometry and pixel layout that all slices share."""
    (slice_spacing,) = decimals(grid.spacing_mm[2:])
    return item(
        SpecificCharacterSet=UTF_8,
        ImageOrientationPatient=orientation(grid),
        PixelSpacing=decimals(grid.spacing_mm[1::-1]),
        SliceThickness=slice_spacing,
        SpacingBetweenSlices=slice_spacing,
        Rows=grid.shape[1],
        Columns=grid.shape[2],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=16,
        BitsStored=16,
        HighBit=15,
        PixelRepresentation=1,
    )


def orientation(grid: Grid) -> list[str]:
    return decimals([*grid.direction[0::3], *grid.direction[1::3]])


def slice_attributes(grid: Grid, index: int) -> dict[str, str]:
    position = slice_position(grid, index)
    return {
        "SOPInstanceUID": new_uid(),
        "InstanceNumber": str(index + 1),
        "ImagePositionPatient": "\\".join(position),
        "SliceLocation": position[int(np.argmax(np.abs(grid.direction[2::3])))],
    }


def slice_position(grid: Grid, index: int) -> list[str]:
    return decimals(grid.points_mm((0, 0, index)))
