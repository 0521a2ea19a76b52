"""Loading a full-size CT, beside SimpleITK's series reader, and the header read that receiving waits for."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import uid

from conversion.dicom.folders import read_image
from conversion.dicom.header import parse_header
from tests.benchmarks.measure import Row, timed

SLICES = 470


def rows(data: Path, scratch: Path) -> Iterator[Row]:
    plain, compressed = scratch / "plain", scratch / "jpeg-ls"
    _write_series(data / "pelvis-ct", plain, compressed)
    for folder, name, target in ((plain, "", 2), (compressed, " of JPEG-LS", None)):
        seconds, volume = timed(lambda folder=folder: read_image(folder), repeats=3)
        peer_seconds, image = timed(lambda folder=folder: _simpleitk(folder), repeats=3)
        if not np.array_equal(volume.voxels, sitk.GetArrayViewFromImage(image)):
            raise RuntimeError(f"the two readers disagree on {folder}")
        yield Row(f"Load {SLICES} slices{name}", seconds, "SimpleITK's series reader", peer_seconds, target)

    files = {path: path.read_bytes() for path in plain.iterdir()}
    seconds, _ = timed(lambda: [parse_header(content, path) for path, content in files.items()], repeats=5)
    peer_seconds, _ = timed(
        lambda: [list(pydicom.dcmread(path, stop_before_pixels=True)) for path in files], repeats=3
    )
    yield Row(f"Read {SLICES} headers", seconds, "pydicom, decoding every attribute", peer_seconds)

    command = [Path(sys.executable).with_name("rhonode"), "inspect", plain, "--home", scratch / "home"]
    seconds, _ = timed(lambda: subprocess.run(command, check=True, capture_output=True), repeats=3)
    yield Row(f"`rhonode inspect` on {SLICES} slices", seconds)


def _simpleitk(folder):
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))


def _write_series(source, plain, compressed):
    """The real slices, repeated to full length."""
    plain.mkdir(parents=True)
    compressed.mkdir(parents=True)
    paths = sorted(source.iterdir())
    for index in range(SLICES):
        dataset = pydicom.dcmread(paths[index % len(paths)])
        dataset.SOPInstanceUID = uid.generate_uid()
        dataset.InstanceNumber = index + 1
        dataset.ImagePositionPatient[2] = dataset.SliceLocation = 3 * index
        dataset.save_as(compressed / f"{index}.dcm", enforce_file_format=True)
        dataset.decompress(generate_instance_uid=False)
        dataset.save_as(plain / f"{index}.dcm", enforce_file_format=True)
