import numpy as np
import pytest

from conversion.body import ct_body, mr_body
from conversion.grid import Grid
from conversion.images import read_image
from conversion.volume import Volume

GRID = Grid((3, 122, 161), (1.0, 1.0, 3.0))


def disc(row, column, radius):
    rows, columns = np.indices(GRID.shape[1:])
    return np.broadcast_to(np.hypot(rows - row, columns - column) < radius, GRID.shape)


LEGS = disc(50, 42, 33) | disc(50, 118, 30)


def test_both_legs_and_their_gas_are_body_and_the_couch_is_not():
    hu = np.where(LEGS & ~disc(50, 42, 12), 30, -1000)
    hu[:, 92:95] = 200
    assert np.array_equal(ct_body(Volume(hu, GRID)), LEGS)


@pytest.mark.parametrize("gain", [0.01, 50])
def test_an_mr_outline_ignores_gain_noise_and_dark_bone(gain):
    signal = (LEGS & ~disc(50, 42, 12)) * 100 + np.random.default_rng(0).rayleigh(3, GRID.shape)
    assert (mr_body(Volume(gain * signal, GRID)) != LEGS).mean() < 0.002


def test_an_mr_cropped_to_within_the_body_is_all_body():
    assert mr_body(Volume(np.where(LEGS, 250, 900), GRID)).all()


def test_air_has_no_body():
    assert not ct_body(Volume(np.full(GRID.shape, -1000), GRID)).any()
    assert not mr_body(Volume(np.zeros(GRID.shape), GRID)).any()


def test_a_real_couch_is_left_out(data):
    ct = read_image(data / "pelvis-ct").slab(slice(76, 86))
    body = ct_body(ct)
    assert (ct.voxels[:, 390:] > -400).any()
    assert not body[:, 390:].any()
    assert body[:, 220:340, 150:380].all()
