import numpy as np
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from conversion.grid import Grid, as_vector
from conversion.volume import Volume

GRIDS = st.builds(
    Grid,
    st.tuples(*[st.integers(4, 14)] * 3),
    st.tuples(*[st.floats(0.5, 4)] * 3),
    st.tuples(*[st.floats(-900, 900)] * 3),
    st.tuples(*[st.floats(-2, 2)] * 3).map(
        lambda turn: tuple(Rotation.from_rotvec(turn).as_matrix().ravel())
    ),
)


def ramp(grid):
    """A volume whose values tell where each voxel lies."""
    return Volume(grid.voxel_centres_mm @ (1, 2, 3), grid)


@given(GRIDS)
def test_points_agree_with_simpleitk(grid):
    expected = ramp(grid).to_sitk().TransformIndexToPhysicalPoint((1, 2, 3))
    assert np.allclose(grid.points_mm((1, 2, 3)), expected)
    assert np.allclose(grid.indices(expected), (1, 2, 3))


@given(GRIDS, st.floats(1, 8))
def test_pooling_and_cutting_move_nothing(grid, spacing_mm):
    whole = ramp(grid)
    for part in whole.pooled(spacing_mm), whole.slab(slice(2, 4)), whole.cut(np.s_[1::2, -3:, ::3]):
        assert np.allclose(part.voxels, ramp(part.grid).voxels, atol=0.02)


@given(GRIDS, st.floats(-12, 12), st.booleans())
def test_resampling_from_the_box_that_is_needed_is_resampling_from_the_whole(grid, shift_mm, nearest):
    part = Grid((3, 4, 5), (0.71, 1.13, 1.37), as_vector(grid.centre_mm + shift_mm + 0.0123))
    boxed, whole = (
        ramp(grid).resampled(part, outside=-1, transform=transform, nearest=nearest).voxels
        for transform in (None, sitk.Transform())
    )
    assert np.allclose(boxed, whole)


@given(GRIDS)
def test_the_axial_grid_covers_every_corner(grid):
    axial = grid.axial((1.0, 1.0, 2.0))
    indices = axial.indices(grid.corners_mm)
    assert np.all((indices > -0.01) & (indices < np.array(axial.shape[::-1]) - 0.99))
