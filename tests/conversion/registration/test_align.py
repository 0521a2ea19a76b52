import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from conversion.errors import InputError
from conversion.grid import Grid, as_vector
from conversion.images import read_image
from conversion.registration.align import register
from conversion.registration.transform import Registration
from conversion.registration.warp import warp
from conversion.terms import Role
from conversion.volume import Volume
from models.simulation.patient import simulate_patient
from tests.conversion.registration.simulated_mr import simulate_mr


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """The steps are small, so on a busy machine a second thread only waits."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def pelvis(data):
    return read_image(data / "pelvis-ct")


@pytest.fixture(scope="module")
def simulated(pelvis):
    return simulate_mr(pelvis, seed=20, length_mm=200)


@pytest.fixture(scope="module")
def phantom(data):
    folder = data / "twinbeam-simulated" / "calibration-head"
    return read_image(folder / "low"), [read_image(folder / name) for name in ("water", "fat", "stir")]


def pair(data, patient):
    return [read_image(data / "mr-ct-pairs" / "train" / patient / name) for name in ("ct", "mr")]


def placed(volume, *, shift_mm=(0, 0, 0), roll_deg=0, yaw_deg=0):
    turn = Rotation.from_euler("zy", (roll_deg, yaw_deg), degrees=True).as_matrix()
    grid = volume.grid
    direction = tuple((turn @ np.reshape(grid.direction, (3, 3))).ravel())
    return Volume(
        volume.voxels,
        replace(grid, origin_mm=as_vector(turn @ grid.origin_mm + shift_mm), direction=direction),
    )


def test_a_known_transform_is_found_across_unrelated_frames(pelvis, simulated):
    shift_mm = np.array([150, -90, 800])
    registration = register(pelvis, [placed(simulated.volume, shift_mm=shift_mm)], same_frame=False)
    errors_mm = simulated.errors_mm(registration.moving_points_mm(simulated.ct_points_mm) - shift_mm)
    assert errors_mm.mean() <= 0.5
    assert np.percentile(errors_mm, 95) <= 1.5
    assert registration.failure is None
    assert 5 < registration.quality.largest_deformation_mm < 13


def test_the_mr_may_be_the_fixed_image(pelvis, simulated):
    registration = register(simulated.volume, [pelvis], same_frame=True)
    errors_mm = np.linalg.norm(
        registration.moving_points_mm(simulated.mr_points_mm) - simulated.ct_points_mm, axis=1
    )
    assert errors_mm.mean() <= 0.5
    assert registration.displacement.smallest_jacobian > 0.3


@pytest.mark.parametrize("patient", ["STS_001", "STS_003"])
def test_a_real_mr_as_scanned_lands_on_its_cropped_ct(data, patient):
    ct, prepared = pair(data, patient)
    mr = read_image(data / "mr-as-scanned" / patient)
    registration = register(ct, [mr], same_frame=False)
    assert registration.failure is None
    assert registration.displacement.smallest_jacobian >= 0.3
    # The data's authors aligned the same MR rigidly about the tumour, which the crop is centred on.
    theirs = register(prepared, [mr], same_frame=False, deformable=False)
    centre_mm = prepared.grid.centre_mm
    assert np.linalg.norm(registration.moving_points_mm(centre_mm) - theirs.moving_points_mm(centre_mm)) < 12
    warped = warp([mr], registration, ct.grid)
    fat, muscle = (warped.voxels[0][warped.covered & (abs(ct.voxels - hu) < 30)] for hu in (-100, 45))
    assert np.median(fat) > 2 * np.median(muscle)


def test_a_phantom_keeps_its_start_along_z_and_is_not_deformed(phantom):
    ct, volumes = phantom
    registration = register(ct, [placed(volume, shift_mm=(20, 0, 4)) for volume in volumes], same_frame=True)
    assert registration.failure is None
    assert registration.quality.unconstrained == ("shift along z",)
    assert registration.displacement is None
    assert registration.moving_points_mm(ct.grid.centre_mm)[2] == pytest.approx(ct.grid.centre_mm[2], abs=0.2)


def test_a_rolled_phantom_matches_insert_to_insert(phantom):
    ct, volumes = phantom
    rolls_deg = [
        Rotation.from_matrix(
            register(ct, moving, same_frame=False, deformable=False).rigid[:3, :3]
        ).as_rotvec(degrees=True)[2]
        for moving in (volumes, [placed(volume, shift_mm=(0, 0, 500), roll_deg=32) for volume in volumes])
    ]
    assert rolls_deg[1] - rolls_deg[0] == pytest.approx(32, abs=0.3)


def test_a_plain_cylinder_keeps_its_start_roll_too():
    grid = Grid((16, 100, 100), (2.0, 2.0, 3.0), (-99.0, -99.0, 0.0))
    rows, columns = np.indices(grid.shape[1:])
    disc = (35.5 - np.hypot(rows - 49.5, columns - 49.5)).clip(0, 1)
    noise = np.random.default_rng(0).normal(0, 8, (2, *grid.shape))
    ct, mr = Volume(1000 * disc - 1000 + noise[0], grid), Volume(abs(500 * disc + noise[1]), grid)
    registration = register(ct, [placed(mr, shift_mm=(7, -4, 0))], same_frame=True)
    assert registration.failure is None
    assert "shift along z" in registration.quality.unconstrained
    assert registration.moving_points_mm((50, 0, 20)) == pytest.approx((57, -4, 20), abs=0.5)


def test_feet_first_entered_as_head_first_is_named_and_not_fitted_with_left_for_right():
    patient = simulate_patient(7, shape=(24, 192, 256))
    mr = placed(patient.scan(Role.MR_T1), yaw_deg=180)
    registration = register(patient.scan(Role.CT), [mr], same_frame=False)
    assert "feet first" in registration.failure
    assert np.diag(registration.rigid)[:3] == pytest.approx((-1, 1, -1), abs=0.01)


def test_a_phantom_turned_end_for_end_fails(phantom):
    ct, (water, *_) = phantom
    assert (
        "turned by" in register(ct, [placed(water, yaw_deg=180)], same_frame=False, deformable=False).failure
    )


def test_another_patient_fails(data):
    registration = register(pair(data, "STS_016")[0], pair(data, "STS_017")[1:], same_frame=False)
    assert "same patient" in registration.failure


def test_another_phantom_fails(data, phantom):
    larger = read_image(data / "twinbeam-simulated" / "calibration-body" / "water")
    assert register(phantom[0], [larger], same_frame=False, deformable=False).failure


@pytest.mark.parametrize("deviation", [0, 100])
def test_noise_and_blank_images_fail(phantom, deviation):
    ct, (mr, *_) = phantom
    empty = Volume(abs(np.random.default_rng(0).normal(0, deviation, mr.grid.shape)), mr.grid)
    assert register(ct, [empty], same_frame=True).failure


def test_a_blank_fixed_image_fails(phantom):
    ct, volumes = phantom
    assert register(Volume(np.full_like(ct.voxels, -1000), ct.grid), volumes, same_frame=True).failure


def test_too_little_overlap_fails(pelvis, simulated):
    assert register(pelvis.slab(slice(0, 50)), [simulated.volume], same_frame=True, deformable=False).failure


@pytest.mark.parametrize(
    ("voxels", "cause"), [(np.ones((2, 9, 9)), "too thin"), (np.full((9, 9, 9), np.nan), "NaN")]
)
def test_an_unusable_image_is_refused(voxels, cause):
    volume = Volume(voxels, Grid(voxels.shape, (1.0, 1.0, 1.0)))
    with pytest.raises(InputError, match=cause):
        register(volume, [volume], same_frame=True)


SCRIPT = """
import sys, torch
from pathlib import Path
from conversion.images import read_image
from conversion.registration.align import register
torch.set_num_threads(int(sys.argv[3]))
ct, mr = (read_image(Path(sys.argv[1]) / name) for name in ("ct", "mr"))
register(ct, [mr], same_frame=True).save(Path(sys.argv[2]))
"""


def test_five_fresh_processes_on_one_and_two_threads_find_the_same_transform(data, tmp_path, monkeypatch):
    # Beside other tests, a thread that spins while it waits only keeps its partner from a core.
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    folder = data / "mr-ct-pairs" / "train" / "STS_026"
    for number, threads in enumerate("12121"):
        subprocess.run(
            [sys.executable, "-c", SCRIPT, folder, tmp_path / f"run-{number}", threads], check=True
        )
    _, mr = pair(data, folder.name)
    points_mm = mr.grid.points_mm(np.argwhere(mr.voxels > 200)[::100, ::-1])
    moved_mm = [Registration.load(saved).moving_points_mm(points_mm) for saved in tmp_path.glob("run-*")]
    assert len(moved_mm) == 5
    assert np.ptp(moved_mm, axis=0).max() < 0.01
