import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from conversion.grid import Grid, as_vector
from conversion.registration.algebra import inverted, rebased
from conversion.registration.deformable import covering_lattice
from conversion.registration.quality import Quality
from conversion.registration.transform import Displacement, Registration
from conversion.registration.warp import warp
from conversion.volume import Volume

# Hypothesis would draw other seeds whenever a constant in the source changes.
seeds = pytest.mark.parametrize("seed", range(20))


def oblique_grid(random, shape):
    turn = Rotation.random(rng=random).as_matrix()
    spacing_mm = random.uniform(1, 3, 3)
    origin_mm = -turn @ (spacing_mm * shape[::-1]) / 2
    return Grid(shape, as_vector(spacing_mm), as_vector(origin_mm), tuple(turn.ravel()))


def some_registration(random, grid, *, deformed=True):
    rigid = np.eye(4)
    rigid[:3, :3] = Rotation.from_rotvec(random.normal(0, 0.3, 3)).as_matrix()
    rigid[:3, 3] = random.normal(0, 3, 3)
    lattice = covering_lattice(grid)
    vectors_mm = 3 * np.sin(lattice.voxel_centres_mm @ random.normal(0, 0.015, (3, 3)) + 1)
    return Registration(rigid, Displacement(vectors_mm.astype(np.float32), lattice) if deformed else None)


@seeds
@pytest.mark.parametrize("deformed", [False, True])
def test_the_warp_agrees_with_itk_on_any_slab(seed, deformed):
    random = np.random.default_rng(seed)
    grid = oblique_grid(random, (9, 14, 17))
    registration = some_registration(random, grid, deformed=deformed)
    first, second = oblique_grid(random, (12, 15, 11)), oblique_grid(random, (8, 20, 20))
    moving = [Volume(random.integers(1, 100, one.shape, np.int16), one) for one in (first, second, first)]
    slab = grid.slab(slice(*sorted(random.choice(10, 2, replace=False).tolist())))
    warped = warp(moving, registration, slab, outside=-5)
    expected = np.array(
        [one.resampled(slab, outside=-5, transform=registration.to_sitk()).voxels for one in moving]
    )
    assert (abs(warped.voxels - expected) > 0.02).mean() < 0.002
    assert (warped.covered != (expected > 0).all(axis=0)).mean() < 0.002


def test_a_slab_beyond_the_moving_image_is_not_covered():
    volume = Volume(np.ones((4, 4, 4)), Grid((4, 4, 4), (1.0, 1.0, 1.0)))
    warped = warp([volume], Registration(np.eye(4)), Grid((1, 4, 4), (1.0, 1.0, 1.0), (0.0, 0.0, 4.0)))
    assert not warped.covered.any()
    assert not warped.voxels.any()


@seeds
def test_the_inverse_brings_points_back(seed):
    random = np.random.default_rng(seed)
    grid = oblique_grid(random, (20, 20, 20))
    registration = some_registration(random, grid)
    points_mm = random.uniform(-8, 8, (20, 3))
    back = inverted(registration, oblique_grid(random, (30, 30, 30)))
    assert back.moving_points_mm(registration.moving_points_mm(points_mm)) == pytest.approx(
        points_mm, abs=0.15
    )


def test_rebasing_moves_a_common_shift_into_the_rigid_part():
    lattice = covering_lattice(Grid((20, 20, 20), (2.0, 2.0, 2.0)))
    shift = Displacement(np.full((*lattice.shape, 3), 4, np.float32), lattice)
    result = rebased(
        Registration(np.eye(4), shift), lattice, np.random.default_rng(0).uniform(0, 38, (50, 3))
    )
    assert result.rigid[:3, 3] == pytest.approx((4, 4, 4), abs=1e-4)
    assert result.quality.largest_deformation_mm < 1e-3


@pytest.mark.parametrize("stretch", [0.5, -0.25, -1.5])
def test_the_jacobian_is_the_ratio_of_volumes(stretch):
    lattice = covering_lattice(oblique_grid(np.random.default_rng(0), (5, 5, 5)))
    vectors_mm = (lattice.voxel_centres_mm * (stretch, 0, 0)).astype(np.float32)
    assert Displacement(vectors_mm, lattice).smallest_jacobian == pytest.approx(1 + stretch, abs=1e-4)


@pytest.mark.parametrize("deformed", [False, True])
def test_a_saved_registration_comes_back_whole(tmp_path, deformed):
    random = np.random.default_rng(0)
    made = some_registration(random, oblique_grid(random, (9, 9, 9)), deformed=deformed)
    made = Registration(
        made.rigid, made.displacement, Quality(agreement=0.1, unconstrained=("turn about z",)), "why"
    )
    made.save(tmp_path / "saved")
    loaded = Registration.load(tmp_path / "saved")
    assert (loaded.quality, loaded.failure) == (made.quality, "why")
    assert np.array_equal(loaded.moving_points_mm((1, 2, 3)), made.moving_points_mm((1, 2, 3)))


@pytest.mark.parametrize(
    ("figure", "cause"),
    [("agreement", "edges"), ("overlap", "share"), ("outline", "outlines"), ("smallest_jacobian", "folds")],
)
def test_each_figure_can_fail_a_registration(figure, cause):
    assert cause in Quality(**{figure: 0}).failure
