"""The viewer shows each voxel where it lies in the patient."""

from itertools import permutations, product

import numpy as np
import pytest

from conversion.dicom.pixels import load_volume
from conversion.grid import Grid
from conversion.registration.transform import Displacement, Registration
from conversion.terms import Quantity, Role
from conversion.volume import Volume
from node.console.viewer.pixels import NO_DATA, plane_pixels
from node.console.viewer.planes import cut, plane_grid, upright
from node.console.viewer.terms import Orientation
from tests.dicom_files import make_series, stacks_of
from tests.node.console.results import write_result

LEFT, POSTERIOR, SUPERIOR = np.eye(3)
RIGHTWARD_AND_DOWNWARD = {
    Orientation.AXIAL: (LEFT, POSTERIOR),
    Orientation.CORONAL: (LEFT, -SUPERIOR),
    Orientation.SAGITTAL: (POSTERIOR, -SUPERIOR),
}


@pytest.mark.parametrize("orientation", Orientation)
def test_planes_are_radiological_and_true_in_place_however_the_voxels_are_stored(orientation):
    voxels = np.arange(3 * 4 * 5).reshape(3, 4, 5)
    for order, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
        grid = Grid(voxels.shape, (1, 2, 3), (10, 20, 30), tuple((np.eye(3)[:, order] * signs).ravel()))
        shown = upright(Volume(voxels, grid))
        pixels, plane = cut(shown, orientation, 2), plane_grid(shown.grid, orientation, 2)
        assert np.allclose(np.reshape(plane.direction, (3, 3)).T[:2], RIGHTWARD_AND_DOWNWARD[orientation])
        rows, columns = np.indices(pixels.shape)
        stored_at = grid.indices(plane.points_mm(np.stack([columns, rows, 0 * rows], axis=-1)))
        assert np.array_equal(pixels, voxels.T[*np.moveaxis(stored_at.round().astype(int), -1, 0)])


@pytest.fixture
def marked(tmp_path):
    """One bright voxel in each scan. In the MR it lies 3 mm further left and 2 mm further back."""
    stacks = {}
    for role, place in ((Role.CT, (4, 5, 6)), (Role.MR_T1, (4, 7, 9))):
        voxels = np.full((8, 16, 16), 100, np.int16)
        voxels[place] = 900
        (stacks[role],) = stacks_of(make_series(role, voxels=voxels), tmp_path / role)
    rigid = np.eye(4)
    rigid[0, 3] = 3
    backwards = Displacement(
        np.full((3, 3, 3, 3), (0, 2, 0), np.float32), Grid((3, 3, 3), (30,) * 3, (-20,) * 3)
    )
    return stacks, {(Role.MR_T1,): Registration(rigid, backwards)}


@pytest.mark.parametrize(
    ("quantity", "own", "place"),
    [(Quantity.DENSITY, Role.CT, (4, 5, 6)), (Quantity.SCT, Role.MR_T1, (4, 7, 9))],
)
def test_registered_inputs_meet_on_the_results_grid(marked, tmp_path, quantity, own, place):
    stacks, registrations = marked
    folder = write_result(tmp_path / "result", {quantity: load_volume(stacks[own])}, stacks, registrations)
    k, j, i = place
    for orientation, index, pixel in (
        ("axial", k, (j, i)),
        ("coronal", j, (7 - k, i)),
        ("sagittal", i, (7 - k, j)),
    ):
        for layer in (quantity, *stacks):
            pixels = plane_pixels(folder, str(layer), Orientation(orientation), index)
            assert np.unravel_index(pixels.argmax(), pixels.shape) == pixel, (orientation, layer)
    assert plane_pixels(folder, "ct", Orientation.AXIAL, k)[j, i] == pytest.approx(900, abs=1)


def test_what_the_mr_did_not_cover_is_marked_and_not_made_up(marked, tmp_path):
    stacks, registrations = marked
    folder = write_result(
        tmp_path / "result", {Quantity.SPR: load_volume(stacks[Role.CT])}, stacks, registrations
    )
    covered = np.zeros((16, 16), bool)
    covered[:14, :13] = True
    assert np.array_equal(plane_pixels(folder, "mr_t1", Orientation.AXIAL, 0) != NO_DATA, covered)
