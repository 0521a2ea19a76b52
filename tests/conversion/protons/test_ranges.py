import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from conversion.errors import InputError
from conversion.grid import Grid, as_vector
from conversion.protons.beam import Beam
from conversion.protons.bragg import bragg_curve
from conversion.protons.medium import Medium
from conversion.protons.ranges import spot_ranges
from conversion.volume import Volume
from tests.conversion.protons.phantoms import box, geant4_spot, one_spot, slab

DEPTH_PER_PATH = 0.9988
WATER_MM = one_spot(box()).r80_mm[0]


@pytest.fixture(scope="module")
def geant4(data):
    return json.loads((data / "tables" / "range-geant4.json").read_text())


@pytest.mark.parametrize("name", ["water75_100", "water75_150", "water75_200", "water78_200"])
def test_range_in_water_matches_geant4(geant4, name):
    name += "_maxstep1mm"
    assert geant4_spot(geant4, name).r80_mm[0] == pytest.approx(geant4["cases"][name]["R80_mm"], abs=0.5)


@pytest.mark.parametrize(
    ("name", "tolerance_mm", "two_peaked"),
    [
        ("bone20_shallow", 0.5, False),
        ("air20", 0.5, False),
        ("ha45_57mm_150", 0.5, False),
        ("titanium10", 0.5, False),
        ("halfbeam_bone20", 1, False),
        ("halfbeam_air20", 1, True),
        ("edge_air20_xm1", 1, True),
        ("edge_air20_xm2", 1, True),
    ],
)
def test_an_insert_shifts_the_range_as_in_geant4(geant4, name, tolerance_mm, two_peaked):
    cases = geant4["cases"]
    water = f"water75_{cases[name]['energy_MeV']}"
    spot = geant4_spot(geant4, name)
    shift_mm = spot.r80_mm[0] - geant4_spot(geant4, water).r80_mm[0]
    assert shift_mm == pytest.approx(cases[name]["R80_mm"] - cases[water]["R80_mm"], abs=tolerance_mm)
    assert spot.two_peaked[0] == two_peaked


def test_the_bethe_range_matches_pstar(geant4):
    for energy_mev, path_cm in geant4["pstar_water_75eV"]["csda_g_cm2"].items():
        assert bragg_curve(float(energy_mev)).range_mm == pytest.approx(
            10 * path_cm * DEPTH_PER_PATH, rel=0.0012
        )


@pytest.mark.parametrize("energy_mev", [70, 93, 230])
def test_r80_is_the_mean_range(energy_mev):
    r80_mm = one_spot(box(), energy_mev=energy_mev).r80_mm[0]
    assert r80_mm == pytest.approx(bragg_curve(energy_mev).range_mm, abs=0.2)


def test_scattering_widens_a_200_mev_spot_by_about_6_mm():
    assert bragg_curve(200).scatter_mm2[-1] ** 0.5 == pytest.approx(6, abs=0.7)


@given(st.floats(0, 3), st.integers(5, 30), st.integers(1, 10), st.sampled_from([0.5, 1.0, 2.0, 4.0]))
@settings(max_examples=15)
def test_a_slab_shifts_the_range_by_its_water_equivalent(ratio, start, steps, voxel_mm):
    spot = one_spot(box(slab(ratio, 4 * start, 4 * (start + steps)), voxel_mm=(voxel_mm, 2.0, 3.0)))
    assert spot.r80_mm[0] == pytest.approx(WATER_MM - 4 * steps * (ratio - 1), abs=0.1)


def test_a_spot_may_stop_in_lung():
    spot = one_spot(box(slab(0.25, 60, 400)), energy_mev=100)
    assert spot.r80_mm[0] == pytest.approx(60 + (77.0 - 60) / 0.25, abs=0.6)


@pytest.mark.parametrize("gantry_deg", [0, 37, 90, 135, 300])
def test_an_oblique_grid_gives_the_same_range(gantry_deg):
    voxels = box(slab(1.5, 20, 40), length_mm=120, voxel_mm=(1.0, 1.5, 3.0)).voxels
    beam = Beam(gantry_deg=gantry_deg)
    # The box faces the beam, and is rolled about it.
    turn = beam.axes @ Rotation.from_euler("x", 25, degrees=True).as_matrix()
    grid = Grid(voxels.shape, (1.0, 1.5, 3.0), (10.0, -40.0, 300.0), tuple(turn.ravel()))
    spot = one_spot(Volume(voxels, grid), energy_mev=100, gantry_deg=gantry_deg)
    assert spot.r80_mm[0] == pytest.approx(77.0 - 10, abs=0.2)


@pytest.mark.parametrize("gantry_deg", [250, 300])
def test_a_slanted_beam_crosses_more_of_a_slab(gantry_deg):
    volume = box(slab(1.5, 20, 40), length_mm=120, width_mm=160)
    spot = one_spot(volume, energy_mev=100, gantry_deg=gantry_deg)
    assert spot.exit_mm[0] - spot.entrance_mm[0] == pytest.approx(
        120 / np.cos(np.radians(gantry_deg - 270)), abs=1.1
    )
    level = one_spot(box(length_mm=120, width_mm=160), energy_mev=100, gantry_deg=gantry_deg)
    assert level.r80_mm[0] - spot.r80_mm[0] == pytest.approx(
        10 / np.cos(np.radians(gantry_deg - 270)), abs=0.3
    )


@pytest.mark.parametrize(
    ("position", "gantry_deg", "direction"),
    [
        ("HFS", 0, (0, 1, 0)),
        ("HFS", 90, (-1, 0, 0)),
        ("FFS", 0, (0, 1, 0)),
        ("FFS", 90, (1, 0, 0)),
        ("HFP", 0, (0, -1, 0)),
        ("HFP", 90, (1, 0, 0)),
        ("FFP", 90, (-1, 0, 0)),
        ("HFDL", 0, (1, 0, 0)),
        ("HFDR", 90, (0, -1, 0)),
    ],
)
def test_the_gantry_follows_iec_61217(position, gantry_deg, direction):
    assert Beam(gantry_deg=gantry_deg, patient_position=position).axes[:, 0] == pytest.approx(direction)


def test_from_the_right_u_points_to_the_front_and_v_to_the_head():
    volume = box((1.5, (20, 40), (-80, -25)), length_mm=120, width_mm=160, voxel_mm=(2.0, 2.0, 4.0))
    volume.voxels[:20] = 1
    ranges = spot_ranges(Medium.from_spr(volume), Beam(energy_mev=100, spots_per_side=2))
    assert ranges.beam.spots_mm[ranges.r80_mm < 70].tolist() == [[50, 50]]


def test_a_spot_that_leaves_has_a_thickness_and_no_range():
    spot = one_spot(box(slab(1.5, 20, 40), length_mm=200))
    assert np.isnan(spot.r80_mm[0])
    assert spot.wet_mm[0] == pytest.approx(210, abs=0.01)


def test_air_and_couch_before_the_skin_do_not_count():
    spot = one_spot(box(slab(0, 0, 50), slab(1.4, 20, 22)))
    assert spot.r80_mm[0] == pytest.approx(WATER_MM, abs=0.05)


def test_a_spot_beside_the_body_misses():
    volume = box()
    beside = Volume(volume.voxels, replace(volume.grid, origin_mm=as_vector((0, 500, 0))))
    spot = one_spot(beside, isocentre_mm=(0, 0, 0))
    assert not spot.hits[0]
    assert spot.wet_mm[0] == 0


@pytest.mark.parametrize(
    "option",
    [
        {"energy_mev": 69},
        {"energy_mev": np.nan},
        {"gantry_deg": np.inf},
        {"spots_per_side": 0},
        {"spots_per_side": 1000},
        {"isocentre_mm": (0, np.nan, 0)},
        {"patient_position": "SITTING"},
    ],
)
def test_an_impossible_beam_is_refused(option):
    with pytest.raises(InputError):
        Beam(**option)
