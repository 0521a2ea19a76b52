"""A volume as one file per slice. What the slices share is encoded only once."""

import struct
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element, write_file_meta_info

from conversion.export.files import UTF_8, create_file, decimals, file_meta, item, new_uid
from conversion.grid import Grid
from conversion.volume import Volume

PREAMBLE = bytes(128) + b"DICM"


def write_slices(series: Dataset, volume: Volume, folder: Path, *, stem: str) -> list[Path]:
    """Write int16 voxels. `series` holds every attribute but the geometry, pixels and instance identity."""
    shared = _encoded(series) | _encoded(plane_attributes(volume.grid))
    paths = []
    for index, pixels in enumerate(volume.voxels):
        own = slice_attributes(volume.grid, index)
        meta = DicomBytesIO()
        write_file_meta_info(meta, file_meta(series.SOPClassUID, own.SOPInstanceUID))
        elements = (content for _, content in sorted((shared | _encoded(own)).items()))
        paths.append(folder / f"{stem}-{index + 1:04d}.dcm")
        with create_file(paths[-1]) as file:
            file.write(b"".join((PREAMBLE, meta.getvalue(), *elements, pixel_data_header(pixels.nbytes))))
            file.write(np.ascontiguousarray(pixels.astype("<i2", casting="equiv", copy=False)).data)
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


def slice_attributes(grid: Grid, index: int) -> Dataset:
    position = decimals(grid.points_mm((0, 0, index)))
    return item(
        SOPInstanceUID=new_uid(),
        InstanceNumber=index + 1,
        ImagePositionPatient=position,
        SliceLocation=position[int(np.argmax(np.abs(grid.direction[2::3])))],
    )


def pixel_data_header(byte_count: int) -> bytes:
    """The start of the Pixel Data element, so that voxels can follow it without being copied."""
    return struct.pack("<HH2s2xI", 0x7FE0, 0x0010, b"OW", byte_count)


def _encoded(dataset: Dataset) -> dict[int, bytes]:
    elements = {}
    for element in dataset:
        buffer = DicomBytesIO()
        buffer.is_little_endian, buffer.is_implicit_VR = True, False
        write_data_element(buffer, element, UTF_8)
        elements[int(element.tag)] = buffer.getvalue()
    return elements
