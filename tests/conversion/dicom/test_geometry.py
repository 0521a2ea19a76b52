"""Whatever way a patient is sliced, each value must come back at its place in the patient."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from conversion.dicom.pixels import load_volume
from conversion.export.objects import write_map
from conversion.images import read_image
from conversion.terms import ExportFormat, Quantity
from conversion.volume import Volume
from tests.conversion.export.outputs import PROVENANCE
from tests.dicom_files import enhanced, make_series, stacks_of

ORIENTATIONS = {
    "HFS": (1, 0, 0, 0, 1, 0),
    "FFS": (-1, 0, 0, 0, 1, 0),
    "HFP": (-1, 0, 0, 0, -1, 0),
    "FFP": (1, 0, 0, 0, -1, 0),
    "HFDL": (0, -1, 0, 1, 0, 0),
    "HFDR": (0, 1, 0, -1, 0, 0),
    "FFDL": (0, 1, 0, 1, 0, 0),
    "FFDR": (0, -1, 0, -1, 0, 0),
}
REFORMATS = [(1, 0, 0, 0, 0, -1), (0, 1, 0, 0, 0, -1)]
LEFT_MARKER_MM = np.array([7.0, -3.0, 2.0])
EVEN_MM = np.arange(-16, 17, 2.0)
UNEVEN_MM = np.array([-18, -15, -12, -9, -6, -4.5, -3, -1.5, 0, 1.5, 3, 4.5, 6, 7.5, 9, 12, 15, 18])


def marker(points_mm):
    return 1000 * np.exp(-(((points_mm - LEFT_MARKER_MM) / 3) ** 2).sum(axis=-1))


def ramp(points_mm):
    return points_mm @ (30, 20, 10)


def scan(
    field, kind, orientation, *, turn_deg=(0, 0, 0), tilt_deg=0, depths_mm=EVEN_MM, pixel_mm=(1, 1), **tags
):
    """Slices through `field`. A tilt turns the planes but not the table, and a turn turns both."""
    axes = Rotation.from_euler("xyz", turn_deg, degrees=True).apply(np.reshape(orientation, (2, 3)))
    table = np.cross(*axes)
    along, down = Rotation.from_rotvec(axes[0] * tilt_deg, degrees=True).apply(axes)
    rows, columns = np.mgrid[:34, :36][..., None]
    plane_mm = (rows - 17) * pixel_mm[0] * down + (columns - 18) * pixel_mm[1] * along
    points_mm = plane_mm + depths_mm[:, None, None, None] * table
    voxels = np.rint(field(points_mm)).astype(np.int16)
    place = {
        "positions_mm": points_mm[:, 0, 0],
        "orientation": (*along, *down),
        "PixelSpacing": list(pixel_mm),
    }
    return make_series(kind, voxels=voxels, **place, **tags)


def centroid_mm(volume):
    weights = np.clip(volume.voxels, 0, None).ravel()
    return np.average(volume.grid.voxel_centres_mm.reshape(-1, 3), axis=0, weights=weights)


@pytest.mark.parametrize(
    ("slicing", "reason"),
    [
        ({"tilt_deg": 18.5}, "tilted by 18.5 degrees"),
        ({"tilt_deg": -18.5, "GantryDetectorTilt": 18.5}, "tilted by 18.5 degrees"),
        ({"turn_deg": (10, 5, -8)}, "oblique"),
        ({"depths_mm": UNEVEN_MM}, "unevenly spaced"),
        ({"depths_mm": UNEVEN_MM, "tilt_deg": 14}, "unevenly spaced and tilted by 14.0 degrees"),
    ],
)
def test_a_ct_is_resampled_from_its_true_positions_onto_an_axial_grid(tmp_path, slicing, reason):
    (stack,) = stacks_of(scan(ramp, "ct", ORIENTATIONS["HFS"], **slicing), tmp_path)
    volume = load_volume(stack)
    points_mm = volume.grid.voxel_centres_mm
    inside = np.linalg.norm(points_mm, axis=-1) < 14
    assert stack.resampling.reason == reason
    assert volume.grid.direction == (1, 0, 0, 0, 1, 0, 0, 0, 1)
    assert np.abs(volume.voxels - ramp(points_mm))[inside].max() <= 0.51


def test_an_oblique_mr_keeps_its_own_voxels(tmp_path):
    datasets = scan(ramp, "mr_t2", ORIENTATIONS["FFS"], turn_deg=(18, 0, 3), pixel_mm=(1, 1.6))
    volume = load_volume(*stacks_of(datasets, tmp_path))
    assert np.array_equal(volume.voxels, [dataset.pixel_array for dataset in datasets])
    assert np.abs(volume.voxels - ramp(volume.grid.voxel_centres_mm)).max() <= 0.51


@st.composite
def marker_scans(draw, position):
    kind = draw(st.sampled_from(["ct", "mr_t1"]))
    datasets = scan(
        marker,
        kind,
        draw(st.sampled_from([ORIENTATIONS[position], *(REFORMATS if kind != "ct" else [])])),
        turn_deg=draw(st.just((0, 0, 0)) | st.tuples(*[st.floats(-45, 45)] * 3)),
        tilt_deg=draw(st.just(0) | st.floats(-25, 25)),
        depths_mm=draw(st.sampled_from([EVEN_MM, EVEN_MM[::-1], UNEVEN_MM])),
        pixel_mm=draw(st.sampled_from([(1, 1), (1, 1.5)])),
        PatientPosition=position,
    )
    return [enhanced(datasets)] if draw(st.booleans()) else datasets


@pytest.mark.parametrize("position", ORIENTATIONS)
@settings(max_examples=10)
@given(choices=st.data(), format=st.sampled_from(ExportFormat))
def test_a_left_side_marker_stays_put_through_reading_and_export(position, choices, format):
    with tempfile.TemporaryDirectory() as scratch:
        (stack,) = stacks_of(choices.draw(marker_scans(position)), Path(scratch) / "in")
        volume = load_volume(stack)
        direction = np.reshape(volume.grid.direction, (3, 3))
        assert np.allclose(direction @ direction.T, np.eye(3))
        assert np.linalg.det(direction) > 0
        assert np.linalg.norm(centroid_mm(volume) - LEFT_MARKER_MM) < 0.2

        stored = Volume(np.rint(volume.voxels).astype(np.int16), volume.grid)
        out = Path(scratch) / "out"
        write_map(
            stored, Quantity.SCT, out, format=format, sources=[stack], provenance=PROVENANCE, clinical=True
        )
        assert np.linalg.norm(centroid_mm(read_image(out)) - LEFT_MARKER_MM) < 0.25
