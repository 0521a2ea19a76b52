"""Writes a volume as compressed NIfTI."""

from pathlib import Path
from tempfile import TemporaryDirectory

import imagecodecs
import SimpleITK as sitk

from conversion.volume import Volume


def write_compressed_nifti(volume: Volume, path: Path) -> None:
    """ITK's own compression is several times as slow, for a file of the same size."""
    with TemporaryDirectory(dir=path.parent) as folder:
        plain = Path(folder, "plain.nii")
        sitk.WriteImage(volume.to_sitk(), plain)
        path.write_bytes(imagecodecs.gzip_encode(plain.read_bytes(), level=1))
