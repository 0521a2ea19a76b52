"""A map as one multi-frame object: Legacy Converted Enhanced CT for an sCT, else a Parametric Map.

highdicom builds each object around frames of one pixel. The real frames follow its header straight into the
file, because highdicom would hold several copies of them.
"""

from itertools import chain
from pathlib import Path

import highdicom as hd
import numpy as np
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian
from pydicom.valuerep import DSfloat

from conversion.export.classic import ct_attributes
from conversion.export.encoding import pixel_data_header
from conversion.export.files import item, new_uid, write_dataset
from conversion.export.slices import plane_attributes, slice_attributes, slice_position
from conversion.export.study import without_names
from conversion.export.units import MEANINGS, value_mapping
from conversion.grid import Grid
from conversion.terms import Quantity
from conversion.volume import Volume


def write_enhanced(series: Dataset, volume: Volume, quantity: Quantity, folder: Path) -> Path:
    template = _one_pixel_template(series, volume.grid, quantity)
    if quantity is Quantity.SCT:
        offset, dataset = 0, _legacy_converted_ct(template, volume.grid)
    else:
        # A Parametric Map's pixels are unsigned. For density this offset makes them mg/cm3.
        offset = max(round(quantity.intercept / quantity.slope), -int(volume.voxels.min()))
        dataset = _parametric_map(template, volume.grid, quantity, offset)
    # These would point at the one-pixel slices, which exist nowhere. `series` names the true sources.
    for keyword in ("ReferencedSeriesSequence", "SourceImageSequence"):
        dataset.pop(keyword, None)
    dataset.update(series)
    dataset.Rows, dataset.Columns = volume.grid.shape[1:]
    del dataset.PixelData
    frames = (
        (volume.voxels[index].view(np.uint16) + offset).astype("<u2", copy=False).tobytes()
        for index in _slice_order(dataset, volume.grid)
    )
    pixel_data = chain([pixel_data_header(volume.voxels.nbytes)], frames)
    return write_dataset(dataset, folder / f"{quantity}.dcm", pixel_data)


def _parametric_map(template: Dataset, grid: Grid, quantity: Quantity, offset: int) -> Dataset:
    centre, width = MEANINGS[quantity].window
    return hd.pm.ParametricMap(
        source_images=[_one_pixel_slice(template, grid, 0)],
        pixel_array=np.zeros((grid.shape[0], 1, 1), np.uint16),
        series_instance_uid=template.SeriesInstanceUID,
        series_number=template.SeriesNumber,
        sop_instance_uid=new_uid(),
        instance_number=1,
        manufacturer=template.Manufacturer,
        manufacturer_model_name=template.ManufacturerModelName,
        software_versions=template.SoftwareVersions,
        device_serial_number=template.DeviceSerialNumber,
        contains_recognizable_visual_features=True,
        real_world_value_mappings=[value_mapping(quantity, offset=offset)],
        voi_lut_transformations=[hd.VOILUTTransformation(window_center=centre + offset, window_width=width)],
        plane_positions=[
            hd.PlanePositionSequence("PATIENT", list(map(DSfloat, slice_position(grid, index))))
            for index in range(grid.shape[0])
        ],
    )


def _legacy_converted_ct(template: Dataset, grid: Grid) -> Dataset:
    return hd.legacy.LegacyConvertedEnhancedCTImage(
        [_one_pixel_slice(template, grid, index) for index in range(grid.shape[0])],
        series_instance_uid=new_uid(),
        series_number=template.SeriesNumber,
        sop_instance_uid=new_uid(),
        instance_number=1,
        transfer_syntax_uid=ExplicitVRLittleEndian,
    )


def _one_pixel_template(series: Dataset, grid: Grid, quantity: Quantity) -> Dataset:
    dataset = without_names(series)
    dataset.update(ct_attributes(quantity))
    dataset.update(plane_attributes(grid))
    dataset.Rows = dataset.Columns = 1
    dataset.add_new("PixelData", "OW", bytes(2))
    return dataset


def _one_pixel_slice(template: Dataset, grid: Grid, index: int) -> Dataset:
    dataset = item(**slice_attributes(grid, index))
    dataset.update(template)
    dataset.file_meta = FileMetaDataset(item(TransferSyntaxUID=ExplicitVRLittleEndian))
    return dataset


def _slice_order(dataset: Dataset, grid: Grid) -> list[int]:
    """The slice that each frame shows, since highdicom chooses their order."""
    if grid.shape[0] == 1:
        return [0]
    positions_mm = [
        frame.PlanePositionSequence[0].ImagePositionPatient
        for frame in dataset.PerFrameFunctionalGroupsSequence
    ]
    return [round(index) for index in grid.indices(positions_mm)[:, 2]]
