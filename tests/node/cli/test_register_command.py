import json

import numpy as np
import pytest
import SimpleITK as sitk

from conversion.images import read_image
from conversion.terms import Quantity
from conversion.volume import Volume
from tests.conversion.export.outputs import export_map, stack_in


@pytest.fixture
def ct(data):
    return data / "mr-ct-pairs" / "train" / "STS_042" / "ct"


def test_the_transform_takes_fixed_points_to_moving_ones(rhonode, ct, tmp_path):
    fixed = read_image(ct)
    moving = read_image(ct.with_name("mr")).to_sitk()
    moving.SetOrigin(np.add(moving.GetOrigin(), (10, 0, -700)))
    sitk.WriteImage(moving, tmp_path / "mr.nrrd")
    outcome = rhonode("register", ct, tmp_path / "mr.nrrd", "--out", tmp_path / "out", "--json")
    assert json.loads(outcome.out)["failure"] is None
    transform = sitk.ReadTransform(tmp_path / "out" / "transform.h5")
    centre_mm = fixed.grid.centre_mm
    assert transform.TransformPoint(centre_mm) - centre_mm == pytest.approx((10, 0, -700), abs=4)
    written = read_image(tmp_path / "out" / "moving.nii.gz")
    assert written.grid.matches(fixed.grid)
    expected = sitk.Resample(moving, fixed.to_sitk(), transform, outputPixelType=sitk.sitkFloat32)
    assert abs(written.voxels - sitk.GetArrayFromImage(expected)).max() <= 5


def test_our_spr_map_is_written_as_the_plain_ratios_that_range_reads(rhonode, ct, tmp_path):
    stored = read_image(ct)
    export_map(stored, tmp_path / "spr", [stack_in(ct)], Quantity.SPR)
    rhonode("register", ct, tmp_path / "spr", "--out", tmp_path)
    ratios = read_image(tmp_path / "moving.nii.gz").voxels
    assert np.median(abs(ratios - (1 + stored.voxels / 1000))) < 0.002


def test_a_failed_registration_is_written_and_exits_3(rhonode, ct, tmp_path):
    grid = read_image(ct.with_name("mr")).grid
    sitk.WriteImage(
        Volume(np.random.default_rng(0).uniform(0, 100, grid.shape), grid).to_sitk(), tmp_path / "noise.mha"
    )
    outcome = rhonode("register", ct, tmp_path / "noise.mha", "--out", tmp_path, expect=3)
    assert "registration failed" in outcome.err
    assert (tmp_path / "moving.nii.gz").exists()


def test_an_earlier_result_is_not_overwritten(rhonode, ct, tmp_path):
    (tmp_path / "transform.h5").write_text("earlier")
    assert "exists already" in rhonode("register", ct, ct, "--out", tmp_path, expect=2).err
    assert (tmp_path / "transform.h5").read_text() == "earlier"
