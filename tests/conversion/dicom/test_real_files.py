"""The answers for the files in awkward-dicom are those of each folder's SOURCE.txt."""

import hashlib
from collections import Counter

import numpy as np
import pytest

from conversion.dicom.folders import find_stacks
from conversion.dicom.patterns import load_patterns
from conversion.images import read_image


def stacks_in(folder):
    return find_stacks([folder], load_patterns())


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("ct-tilt", [(None, (1, 256, 512), "only one slice"), ("ct", (54, 512, 512), None)]),
        ("geometry-faults/tilt-no-tag", [("ct", (4, 512, 512), None)]),
        ("geometry-faults/same-position", [(None, (4, 512, 512), "not a volume")]),
        ("geometry-faults/missing-slice", [("ct", (4, 512, 512), "a gap of 10 mm")]),
        ("geometry-faults/tilt-missing-slice", [("ct", (4, 512, 512), "a gap of 1.5 mm")]),
        ("geometry-faults/two-orientations", [("mr_t2", (2, 288, 288), None)] * 2),
        ("geometry-faults/non-square", [("mr_t1", (4, 28, 64), None)]),
        ("geometry-faults/enhanced-siemens", [(None, (8, 256, 256), None)]),
        ("geometry-faults/enhanced-philips", [("mr_t1", (8, 256, 256), None)]),
        ("mr-inopp-ge", [(None, (6, 512, 512), None)] * 2),
        ("mr-vendor-flags/ge-t2", [("mr_t2", (3, 256, 256), None)]),
        ("mr-vendor-flags/xa61-enhanced", [("mr_t2", (11, 256, 256), None)]),
        ("pelvis-t2-siemens/oblique", [("mr_t2", (19, 384, 384), None)]),
        ("charsets", []),
    ],
)
def test_roles_shapes_and_problems(data, folder, expected):
    stacks = stacks_in(data / "awkward-dicom" / folder)
    for stack, (role, shape, problem) in zip(stacks, expected, strict=True):
        assert (stack.role, stack.shape) == (role, shape)
        assert problem in stack.problems[0] if problem else stack.usable


def test_a_three_plane_localizer_is_not_a_t2(data):
    stacks = stacks_in(data / "awkward-dicom/pelvis-t2-siemens/localizer")
    assert sorted((len(stack.slices), stack.role) for stack in stacks) == [(3, None), (5, None), (5, None)]


@pytest.mark.parametrize(
    ("folder", "degrees"), [("ct-tilt/axial", 18.5), ("geometry-faults/tilt-no-tag", 14.0)]
)
def test_tilt_is_taken_from_the_positions(data, folder, degrees):
    (stack,) = stacks_in(data / "awkward-dicom" / folder)
    assert stack.resampling.reason == f"tilted by {degrees} degrees"


def test_pixel_spacing_is_row_then_column(data):
    (stack,) = stacks_in(data / "awkward-dicom/geometry-faults/non-square")
    assert stack.grid.spacing_mm == pytest.approx((6.4, 4, 0.5), abs=0.01)


@pytest.mark.parametrize(
    ("folder", "corrected"),
    {
        "xa61-enhanced": True,
        "xa30-classic": True,
        "xa31-nd": False,
        "ve11": True,
        "ge-t2": None,
        "philips-2d": True,
        "philips-none": False,
    }.items(),
)
def test_each_vendors_distortion_flag(data, folder, corrected):
    (stack,) = stacks_in(data / "awkward-dicom/mr-vendor-flags" / folder)
    assert stack.info.distortion_corrected is corrected
    assert not stack.info.distortion_corrected_in_3d


@pytest.mark.parametrize(
    ("folder", "digest"),
    [
        ("explicit", "d8ec3b8cc8f2"),
        ("implicit", "c3b44fd2e19f"),
        *((folder, "41e7b7d0a79d") for folder in ("j2k", "jpeg-lossless", "jpeg-ls", "rle")),
    ],
)
def test_six_encodings_give_their_known_pixels(data, folder, digest):
    # Instance numbers run against the normal here.
    voxels = read_image(data / "awkward-dicom/transfer-syntaxes" / folder).voxels[::-1]
    assert hashlib.sha256(np.ascontiguousarray(voxels, "<u2")).hexdigest().startswith(digest)


def test_the_simulated_twin_beam_scans_get_their_roles(data):
    stacks = stacks_in(data / "twinbeam-simulated")
    assert len(stacks) == 20
    assert {(stack.slices[0].path.parent.name, stack.role, stack.usable) for stack in stacks} == {
        ("low", "ct_low", True),
        ("high", "ct_high", True),
        ("water", "mr_dixon_water", True),
        ("fat", "mr_dixon_fat", True),
        ("stir", "mr_stir", True),
    }


@pytest.mark.parametrize(
    ("folder", "counts"),
    [("mr-ct-pairs", {"ct": 30, "mr_t1": 30}), ("mr-as-scanned", {"mr_t1": 2}), ("pelvis-ct", {"ct": 1})],
)
def test_real_patients_get_their_roles_without_resampling(data, folder, counts):
    stacks = stacks_in(data / folder)
    assert Counter(stack.role for stack in stacks) == counts
    assert all(stack.usable and not stack.resampling for stack in stacks)
