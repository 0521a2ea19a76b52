"""The one volume that a path holds, as DICOM or in any format that SimpleITK reads."""

from math import prod
from pathlib import Path

import SimpleITK as sitk

from conversion.dicom import limits
from conversion.dicom.choice import only_stack
from conversion.dicom.folders import find_stacks, is_dicom
from conversion.dicom.patterns import load_patterns
from conversion.dicom.pixels import load_volume
from conversion.dicom.stack import Stack
from conversion.errors import InputError
from conversion.volume import Volume


def image_stack(path: Path) -> Stack | None:
    """The one volume in a DICOM folder or file, whatever its role. A file of another format gives None."""
    if path.is_file() and not is_dicom(path):
        return None
    stacks = find_stacks([path], load_patterns())
    if not stacks:
        raise InputError(f"{path} holds no CT or MR images. Give a folder with one series.")
    # A single localizer often lies beside the scan.
    volumes = [stack for stack in stacks if len(stack.slices) > 1]
    return only_stack(volumes or stacks, f"volumes are in {path}")


def read_image(path: Path) -> Volume:
    if stack := image_stack(path):
        return load_volume(stack)
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        if reader.GetDimension() != 3 or reader.GetNumberOfComponents() != 1:
            raise InputError(
                f"{path} has {reader.GetDimension()} dimensions and {reader.GetNumberOfComponents()} "
                "values a voxel. Give a 3D image of single values."
            )
        limits.refuse_excess(str(path), prod(reader.GetSize()), limits.MAX_VOXELS, "voxels")
        return Volume.from_sitk(reader.Execute())
    except RuntimeError as error:
        raise InputError(
            f"{path} cannot be read as an image. Give a DICOM folder, or a NIfTI, NRRD or MetaImage file."
        ) from error
