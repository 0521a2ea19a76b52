import json

import numpy as np
import pytest
import SimpleITK as sitk

from conversion.terms import Role
from conversion.volume import Volume
from models.simulation.scanner import write_scans
from tests.conversion.protons.phantoms import box, slab
from tests.dicom_files import make_series, save

SPR = ("--quantity", "spr")
HU = ("--calibration", "reference-120kvp")


@pytest.fixture
def image(tmp_path):
    def write(name, *inserts):
        sitk.WriteImage(box(*inserts, width_mm=120, voxel_mm=(2.0, 4.0, 4.0)).to_sitk(), tmp_path / name)
        return tmp_path / name

    return write


def as_dicom(folder):
    volume = box(width_mm=120, voxel_mm=(4.0, 4.0, 4.0))
    write_scans(
        {Role.CT: Volume((volume.voxels * 0 + 250).astype("int16"), volume.grid)}, folder, patient_id="box"
    )
    return folder


def test_the_default_field_on_a_real_ct(rhonode, data):
    spots = json.loads(rhonode("range", data / "pelvis-ct", *HU, "--json").out)["spots"]
    assert len(spots) == 121
    assert (spots[0]["u_mm"], spots[0]["v_mm"]) == (-50, -50)
    assert 240 < spots[60]["r80_mm"] < 265
    assert all(spot["wet_mm"] < 270 for spot in spots if spot["r80_mm"] is None)


def test_spr_in_dicom_is_in_thousandths_from_water(rhonode, tmp_path):
    (spot,) = json.loads(rhonode("range", as_dicom(tmp_path / "map"), *SPR, "--grid", 1, "--json").out)[
        "spots"
    ]
    assert spot["r80_mm"] == pytest.approx(259.2 / 1.25, abs=0.2)


def test_a_reference_gives_errors_and_a_plot(rhonode, image, tmp_path):
    water, bone = image("water.nii"), image("bone.nii", slab(1.5, 20, 40))
    arguments = ("range", water, "--reference", bone, *SPR, "--grid", 2, "--sample", water, "--sample", bone)
    errors = json.loads(rhonode(*arguments, "--json", "--plot", tmp_path / "errors.png").out)["errors"]
    assert errors["r80"]["mean_mm"] == pytest.approx(-10, abs=0.05)
    assert errors["r80"]["mean_random_mm"] == pytest.approx(10 / 2**0.5, abs=0.05)
    assert (tmp_path / "errors.png").read_bytes().startswith(b"\x89PNG")
    assert "reference minus image" in rhonode(*arguments).out


def test_one_image_can_be_plotted(rhonode, image, tmp_path):
    outcome = rhonode(
        "range", image("water.nii"), *SPR, "--gantry", 0, "--grid", 3, "--plot", tmp_path / "map.pdf"
    )
    assert "0 of 9 spots stop" in outcome.out
    assert (tmp_path / "map.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), "needs a curve"),
        (HU, "look like ratios"),
        ((*SPR, *HU), "needs no curve"),
        ((*SPR, "--energy", 250), "70 to 230"),
        ((*SPR, "--isocentre", "1,2"), "three numbers"),
        ((*SPR, "--isocentre", "0,0,900"), "No spot meets the body"),
        ((*SPR, "--isocentre", "1e300,0,0"), "a point in the image"),
        ((*SPR, "--plot", "plot.docx"), ".png"),
        ((*SPR, "--sample", "one.nii"), "at least twice"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(rhonode, image, options, cause):
    assert cause in rhonode("range", image("water.nii"), *options, expect=2).err


def test_ct_numbers_are_not_taken_for_ratios(rhonode, image):
    assert "not plain ratios" in rhonode("range", image("hu.nii", slab(-1000, 0, 20)), *SPR, expect=2).err


def test_a_scan_with_nothing_below_zero_is_not_taken_for_hu(rhonode, tmp_path):
    magnitudes = np.random.default_rng(0).integers(0, 900, (8, 32, 32), np.int16)
    sitk.WriteImage(sitk.GetImageFromArray(magnitudes), tmp_path / "mr.nii")
    assert "air at -1000" in rhonode("range", tmp_path / "mr.nii", *HU, expect=2).err


@pytest.mark.parametrize(
    ("tags", "options", "content"),
    [
        ({"SeriesDescription": "DE_SPR 2.0"}, HU, "spr"),
        ({"SeriesDescription": "Pelvis DirectDensity"}, HU, "density"),
        ({"SeriesDescription": "RhoZ Rho"}, HU, "ct_electron_density"),
        ({"SeriesDescription": "DE Au120kV"}, SPR, "CT numbers"),
        ({"Manufacturer": "rhonode", "ManufacturerModelName": "RHONODE-SPR"}, HU, "spr"),
        ({"Manufacturer": "rhonode", "ManufacturerModelName": "RHONODE-DENSITY"}, SPR, "density"),
    ],
)
def test_a_series_of_another_quantity_is_refused(rhonode, tmp_path, tags, options, content):
    save(make_series(**tags), tmp_path / "map")
    assert f"holds {content}." in " ".join(rhonode("range", tmp_path / "map", *options, expect=2).err.split())


def test_an_mr_is_refused(rhonode, data):
    assert (
        "is an MR" in rhonode("range", data / "mr-ct-pairs" / "train" / "STS_042" / "mr", *HU, expect=2).err
    )


def test_a_reference_in_another_frame_is_refused(rhonode, tmp_path):
    outcome = rhonode(
        "range", as_dicom(tmp_path / "a"), "--reference", as_dicom(tmp_path / "b"), *HU, expect=2
    )
    assert "different frames" in outcome.err
