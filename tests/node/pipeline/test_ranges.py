import numpy as np

from conversion.grid import Grid
from conversion.protons.medium import Medium
from conversion.registration.transform import Registration
from conversion.volume import Volume
from node.pipeline.ranges import compare_with_reference


def test_only_spots_that_the_mr_scanned_are_compared():
    grid = Grid((40, 40, 80), (4, 4, 4))
    spr = np.zeros(grid.shape, np.float32)
    spr[:, 2:-2, 2:-2] = 1
    short = Volume(spr / 1.02, grid).slab(slice(14, 26))
    difference_mm, _ = compare_with_reference(
        Medium.from_spr(short), Medium.from_spr(Volume(spr, grid)), Registration(np.eye(4))
    )
    rows = difference_mm.reshape(11, 11)
    assert np.isnan(rows[[0, 1, -2, -1]]).all()
    # 2% of the 260 mm range in water.
    assert np.allclose(rows[5], -5.2, atol=0.4)
