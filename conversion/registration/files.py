"""A registration as files for other programs."""

from pathlib import Path
from tempfile import TemporaryDirectory

import imagecodecs
import numpy as np
import SimpleITK as sitk

from conversion.grid import Grid
from conversion.registration.transform import Registration
from conversion.registration.warp import warp
from conversion.volume import Volume

_SLAB_SLICES = 16


def warped_volume(moving: Volume, registration: Registration, grid: Grid) -> Volume:
    """The moving image on the whole fixed grid. Its least value stands where it has none."""
    voxels, outside = np.empty(grid.shape, np.float32), float(moving.voxels.min())
    for slices in grid.slabs(_SLAB_SLICES):
        voxels[slices] = warp([moving], registration, grid.slab(slices), outside=outside).voxels[0]
    return Volume(voxels, grid)


def write_compressed_nifti(volume: Volume, path: Path) -> None:
    """ITK's own compression is several times as slow, for a file of the same size."""
    with TemporaryDirectory(dir=path.parent) as folder:
        plain = Path(folder, "plain.nii")
        sitk.WriteImage(volume.to_sitk(), plain)
        path.write_bytes(imagecodecs.gzip_encode(plain.read_bytes(), level=1))
