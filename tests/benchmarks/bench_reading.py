"""Loading a full-size CT, beside SimpleITK's series reader, and the header read that receiving waits for."""

import numpy as np
import pydicom
import SimpleITK as sitk

from conversion.dicom.header import parse_header
from conversion.images import read_image
from tests.benchmarks.measure import Row, rhonode, timed
from tests.benchmarks.series import write_series
from tests.interop.readers import read_with_simpleitk

SLICES = 470


def rows(data, scratch):
    plain, compressed = scratch / "plain", scratch / "jpeg-ls"
    write_series(data, plain, SLICES)
    write_series(data, compressed, SLICES, compressed=True)
    for folder, name, target in ((plain, "", 2), (compressed, " of JPEG-LS", None)):
        seconds, volume = timed(lambda folder=folder: read_image(folder), repeats=5)
        peer_seconds, image = timed(lambda folder=folder: read_with_simpleitk(folder), repeats=5)
        if not np.array_equal(volume.voxels, sitk.GetArrayViewFromImage(image)):
            raise RuntimeError(f"the two readers disagree on {folder}")
        yield Row(f"Load {SLICES} slices{name}", seconds, "SimpleITK's series reader", peer_seconds, target)

    files = {path: path.read_bytes() for path in plain.iterdir()}
    seconds, _ = timed(lambda: [parse_header(content, path) for path, content in files.items()], repeats=5)
    peer_seconds, _ = timed(
        lambda: [list(pydicom.dcmread(path, stop_before_pixels=True)) for path in files], repeats=3
    )
    yield Row(f"Read {SLICES} headers", seconds, "pydicom, decoding every attribute", peer_seconds)

    yield rhonode(scratch / "home", "inspect", plain, repeats=3).row(f"`rhonode inspect` on {SLICES} slices")
