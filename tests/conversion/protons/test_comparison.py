import numpy as np
import pytest

from conversion.protons.beam import Beam
from conversion.protons.comparison import compare_ranges
from conversion.protons.medium import Medium
from conversion.protons.ranges import spot_ranges
from conversion.protons.summary import summarise
from conversion.protons.uncertainty import spot_sigmas
from conversion.volume import Volume
from tests.conversion.protons.phantoms import box, slab

BEAM = Beam(energy_mev=100, spots_per_side=3)


def medium(*inserts, **shape):
    return Medium.from_spr(
        box(*inserts, **{"length_mm": 120, "width_mm": 160, "voxel_mm": (1.0, 2.0, 4.0)} | shape)
    )


def test_errors_are_reference_minus_image_on_any_grids():
    reference = medium((1.4, (20, 40), (24, 80)), (1.1, (20, 40), (-24, 24)))
    comparison = compare_ranges(medium(voxel_mm=(2.0, 4.0, 2.0)), reference, BEAM)
    assert comparison.error_mm == pytest.approx([-8, -2, 0] * 3, abs=0.05)
    assert comparison.path_error[0] == pytest.approx(400 * 20 / 69, rel=0.02)
    summary = summarise([comparison, comparison])["r80"]
    assert summary.spots == 18
    assert summary.mean_percent == pytest.approx(-(800 / 69 + 200 / 75) / 3, abs=0.05)
    assert summary.percent_beyond_5_mm == pytest.approx(100 / 3)
    assert summary.spearman_error < -0.85
    assert summary.mean_random_mm is summary.spearman_random_error is None


def test_spots_that_leave_are_compared_by_thickness():
    summaries = summarise([compare_ranges(medium(), medium(slab(1.5, 20, 40)), Beam(spots_per_side=3))])
    assert list(summaries) == ["wet"]
    assert summaries["wet"].mean_mm == pytest.approx(10, abs=0.01)


def test_the_random_error_is_the_spread_over_samples():
    samples = (medium(slab(ratio, 20, 40)) for ratio in (0.9, 1.0, 1.1))
    comparison = compare_ranges(medium(), medium(), BEAM, samples=samples)
    assert comparison.random_mm == pytest.approx(2, abs=0.02)
    assert comparison.path_random_error == pytest.approx(100 * 20 / 77, rel=0.02)


def test_a_wholly_correlated_error_adds_up_along_the_path():
    water = medium()
    error = Volume(np.full(water.volume.grid.shape, 10), water.volume.grid)
    sigmas = spot_sigmas(spot_ranges(water, BEAM), water, error, correlation_mm=1e9, scale=2)
    assert sigmas.r80_mm == pytest.approx(2 * 0.77, rel=0.02)
    assert sigmas.wet_mm == pytest.approx(2 * 1.2, rel=0.02)


def test_the_predicted_spread_is_that_of_images_with_such_errors():
    dense, beam = medium(bulk=1.4, width_mm=48), Beam(energy_mev=100, spots_per_side=1)
    grid = dense.volume.grid
    covariance = 40**2 * np.exp(-abs(np.subtract.outer(range(120), range(120))) / 8)
    errors = np.random.default_rng(0).multivariate_normal(np.zeros(120), covariance, 120)
    found_mm = [
        spot_ranges(Medium.from_stored_spr(Volume(dense.volume.voxels + error, grid)), beam).r80_mm
        for error in errors
    ]
    sigmas = spot_sigmas(
        spot_ranges(dense, beam), dense, Volume(np.full(grid.shape, 40), grid), correlation_mm=8
    )
    assert sigmas.range_or_wet_mm[0] == pytest.approx(np.std(found_mm), rel=0.15)
