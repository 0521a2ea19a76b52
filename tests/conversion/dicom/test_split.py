import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conversion.dicom import limits
from conversion.dicom.header import read_header
from conversion.dicom.patterns import load_patterns
from conversion.dicom.pixels import load_volume
from conversion.dicom.split import split_stacks
from conversion.dicom.stack import Stack
from tests.dicom_files import along_z, enhanced, make_series, save, stacks_of

ONE_SERIES = {"SeriesInstanceUID": "1.2.3", "SeriesNumber": 3}
PATTERNS = load_patterns()


def filled(value, slices=6):
    return np.full((slices, 8, 8), value, np.int16)


@pytest.mark.parametrize(
    ("depths_mm", "gap"),
    [
        ((1, 2, 4, 5), "2 mm between z = 2.00 and z = 4.00"),
        ((0, 4, 6), "4 mm between z = 0.00 and z = 4.00"),
        ((0, 2, 4, 6, 8, 20), "12 mm between z = 8.00 and z = 20.00"),
        ((0, 1, 2, 3, 5, 7, 8, 9, 10), "(2 such gaps)"),
        ((0, 1, 2, 3, 6, 9, 12, 18, 21), "6 mm between z = 12.00 and z = 18.00, where the spacing is 3 mm"),
    ],
)
def test_a_missing_slice_is_held_and_the_gap_named(tmp_path, depths_mm, gap):
    (stack,) = stacks_of(make_series(positions_mm=along_z(*depths_mm)), tmp_path)
    assert stack.role == "ct"
    assert gap in stack.problems[0]


@pytest.mark.parametrize(("stated_mm", "usable"), [(2, False), (4, True), (-4, True), (None, True)])
def test_every_other_slice_is_missing_if_the_stated_spacing_is_finer(tmp_path, stated_mm, usable):
    (stack,) = stacks_of(make_series(slices=9, SpacingBetweenSlices=stated_mm)[::2], tmp_path)
    assert stack.usable == usable


def test_rounded_positions_pass_without_resampling(tmp_path):
    (stack,) = stacks_of(
        make_series(positions_mm=along_z(*np.round(0.04 + 0.625 * np.arange(40), 1))), tmp_path
    )
    assert stack.usable
    assert stack.resampling is None
    assert stack.grid.spacing_mm[2] == pytest.approx(0.625, abs=0.002)


def test_a_slice_off_to_the_side_is_held(tmp_path):
    (stack,) = stacks_of(make_series(positions_mm=[(0, 0, 0), (3, 0, 2), (0, 0, 4)]), tmp_path)
    assert "one lies 3 mm to the side" in stack.problems[0]


@pytest.mark.parametrize(
    "fault",
    [
        {"ImagePositionPatient": None},
        {"PixelSpacing": [0, 1]},
        {"ImageOrientationPatient": None},
        {"ImageOrientationPatient": [1, 0, 0, 0.1, 1, 0]},
    ],
)
def test_a_stack_without_valid_geometry_is_held(tmp_path, fault):
    (stack,) = stacks_of(make_series(**fault), tmp_path)
    assert "missing or invalid" in stack.problems[0]


def test_a_volume_beyond_the_voxel_limit_is_held(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_VOXELS", 383)
    (stack,) = stacks_of(make_series(), tmp_path)
    assert "384 voxels, and the limit is 383" in stack.problems[0]


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("low", "high"), [({"KVP": 80}, {"KVP": 140}), ({"FilterType": "AU"}, {"FilterType": "SN"})]
)
def test_two_energies_in_one_series_are_split_and_never_interleaved(tmp_path, low, high, packed):
    datasets = make_series(voxels=filled(300), **ONE_SERIES, **low)
    datasets += make_series(voxels=filled(200), **ONE_SERIES, **high)
    stacks = stacks_of([enhanced(datasets)] if packed else datasets, tmp_path)
    values = {stack.role: np.unique(load_volume(stack).voxels).tolist() for stack in stacks}
    assert values == {"ct_low": [300], "ct_high": [200]}


@pytest.mark.parametrize("legacy", [False, True])
def test_shuffled_dixon_frames_reach_their_roles(tmp_path, legacy):
    ramp = np.arange(6, dtype=np.int16)[:, None, None]
    kinds = {"mr_dixon_water": 100, "mr_dixon_fat": 200, "mr_in_phase": 300}
    frames = [
        frame for kind, value in kinds.items() for frame in make_series(kind, voxels=filled(value) + ramp)
    ]
    random.Random(1).shuffle(frames)
    stacks = stacks_of([enhanced(frames, legacy=legacy)], tmp_path)
    assert {stack.role: load_volume(stack).voxels[:, 0, 0].tolist() for stack in stacks} == {
        "mr_dixon_water": list(range(100, 106)),
        "mr_dixon_fat": list(range(200, 206)),
        None: list(range(300, 306)),
    }


@pytest.mark.parametrize(
    "mark",
    [
        {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]},
        {"orientation": (1, 0, 0, 0, 0, -1)},
        {"PixelSpacing": [2, 2]},
    ],
)
def test_a_localizer_inside_a_series_is_set_aside(tmp_path, mark):
    stacks = stacks_of(make_series(**ONE_SERIES) + make_series(slices=1, **ONE_SERIES, **mark), tmp_path)
    assert {(stack.role, stack.usable, len(stack.slices)) for stack in stacks} == {
        ("ct", True, 6),
        (None, False, 1),
    }


@pytest.mark.parametrize("keyword", ["AcquisitionNumber", "TemporalPositionIdentifier", "StackID"])
def test_two_passes_in_one_series_are_two_stacks(tmp_path, keyword):
    passes = [make_series(**ONE_SERIES, **{keyword: number}) for number in "12"]
    stacks = stacks_of(passes[0] + passes[1], tmp_path)
    assert [(stack.usable, len(stack.slices)) for stack in stacks] == [(True, 6), (True, 6)]
    assert stacks[0].key != stacks[1].key


def test_a_sequential_scan_is_one_stack_and_a_repeated_position_holds_it(tmp_path):
    datasets = make_series(positions_mm=along_z(0, 2, 4, 6, 8, 10, 10))
    for index, dataset in enumerate(datasets):
        dataset.AcquisitionNumber = index // 2
    assert [stack.usable for stack in stacks_of(datasets[:6], tmp_path)] == [True]
    (stack,) = stacks_of(datasets, tmp_path)
    assert "repeat a position, first at z = 10.00" in stack.problems[0]


@pytest.mark.parametrize(
    "other", [{"PatientID": "P2"}, {"IssuerOfPatientID": "B"}, {"PatientBirthDate": "19800101"}]
)
def test_two_patients_under_one_series_uid_are_never_merged(tmp_path, other):
    shared = ONE_SERIES | {"FrameOfReferenceUID": "1.2.4"}
    stacks = stacks_of(make_series(**shared)[:3] + make_series(**shared, **other)[3:], tmp_path)
    assert [len(stack.slices) for stack in stacks] == [3, 3]


def test_different_images_under_one_instance_uid_are_held(tmp_path):
    datasets = make_series()
    datasets[5].SOPInstanceUID = datasets[4].SOPInstanceUID
    paths = save(datasets[:5], tmp_path / "a") + save(datasets[5:], tmp_path / "b")
    (stack,) = split_stacks(map(read_header, paths), PATTERNS)
    assert "share the UID" in stack.problems[0]


def test_rounding_in_the_orientation_splits_nothing(tmp_path):
    datasets = make_series()
    datasets[2].ImageOrientationPatient = [1, -1e-5, 0, 1e-5, 1, 0]
    assert [stack.usable for stack in stacks_of(datasets, tmp_path)] == [True]


def test_the_key_that_a_database_stores_never_changes(tmp_path):
    (stack,) = stacks_of(make_series(FrameOfReferenceUID="1.2.4", **ONE_SERIES), tmp_path)
    assert stack.key == "dda9aa425613"


def test_the_key_stays_as_slices_arrive_and_the_stack_survives_json(tmp_path):
    datasets = make_series()
    (early,), (late,) = stacks_of(datasets[4:5], tmp_path), stacks_of(datasets, tmp_path)
    assert early.key == late.key
    assert Stack.model_validate_json(late.model_dump_json()) == late


@pytest.fixture(scope="module")
def mixed_headers(tmp_path_factory):
    datasets = [
        *make_series("ct_low", **ONE_SERIES),
        *make_series("ct_high", AcquisitionNumber=1, **ONE_SERIES),
        *make_series("ct_high", AcquisitionNumber=2, **ONE_SERIES),
        *make_series("mr_t2", positions_mm=along_z(0, 2, 2, 6), PatientID="P2"),
        enhanced(make_series("mr_dixon_water") + make_series("mr_dixon_fat")),
    ]
    return [read_header(path) for path in save(datasets, tmp_path_factory.mktemp("mixed"))]


@given(st.data())
def test_order_and_duplicates_never_matter(mixed_headers, choices):
    sent = choices.draw(st.lists(st.sampled_from(mixed_headers), min_size=10, unique_by=id))
    repeats = choices.draw(st.lists(st.sampled_from(sent)))
    arrived = choices.draw(st.permutations(sent + repeats))
    assert split_stacks(arrived, PATTERNS) == split_stacks(sent, PATTERNS)
