"""`rhonode density` and `rhonode sct`, and the stored result."""

import json
import subprocess

import numpy as np
import pydicom
import pytest

from conversion.images import read_image
from conversion.terms import ExportFormat, Quantity, Role
from models.simulation.patient import simulate_patient
from models.simulation.scanner import write_scans
from node.pipeline.export import export_result
from node.pipeline.result import load_result, save_result
from tests.dicom_files import make_series, save
from tests.node.pipeline.patients import DENSITY_ROLES, process, scans
from tests.programs import program


@pytest.fixture(scope="module")
def patient():
    return simulate_patient(3, shape=(16, 192, 256))


@pytest.fixture(scope="module")
def density_scans(patient, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    write_scans(scans(patient, DENSITY_ROLES), folder)
    return folder


def description(folder):
    return pydicom.dcmread(next(folder.iterdir())).SeriesDescription


def test_density_writes_its_maps_and_is_labelled_until_approved(
    rhonode, home, patient, density_scans, tmp_path
):
    rhonode("density", density_scans, "--out", tmp_path / "first", "--home", home.folder)
    spr = read_image(tmp_path / "first" / "spr")
    assert spr.grid.matches(patient.grid)
    assert np.median(abs(spr.voxels / 1000 + 1 - patient.spr.voxels)[patient.body]) < 0.01
    assert description(tmp_path / "first" / "density-uncertainty").startswith("NOT FOR CLINICAL USE")

    made = json.loads((tmp_path / "first" / "report.json").read_text())["provenance"]
    rhonode("--home", home.folder, "model", "approve", made["model_name"], "--by", "physics")
    rhonode("--home", home.folder, "calibration", "approve", made["calibration"], "--by", "physics")
    rhonode("density", density_scans, "--out", tmp_path / "second", "--home", home.folder)
    assert "NOT FOR" not in description(tmp_path / "second" / "density")


def test_density_without_a_calibration_is_refused(rhonode, density_scans, tmp_path):
    assert "rhonode calibrate" in rhonode("density", density_scans, "--out", tmp_path / "out", expect=2).err


def test_density_without_mr_needs_the_other_model_named(rhonode, home, density_scans, tmp_path):
    command = ("density", *density_scans.glob("ct_*"), "--out", tmp_path / "out", "--home", home.folder)
    assert "tissue-de" in rhonode(*command, expect=2).err
    assert "registration" not in rhonode(*command, "--model", "tissue-de").out


def test_earlier_results_are_not_overwritten(rhonode, tmp_path):
    save(make_series("mr_t1"), tmp_path / "mr")
    assert "not empty" in rhonode("sct", tmp_path / "mr", "--out", tmp_path, expect=2).err


def test_a_failed_check_still_writes_and_exits_with_3(rhonode, data, tmp_path):
    outcome = rhonode("sct", data / "mr-as-scanned" / "STS_001", "--out", tmp_path / "out", expect=3)
    assert "no distortion correction" in outcome.out
    assert read_image(tmp_path / "out" / "sct").voxels.max() > 700

    report = tmp_path / "out" / "report.pdf"
    text = subprocess.run(
        [program("pdftotext"), report, "-"], capture_output=True, text=True, check=True
    ).stdout
    assert text.count("\f") == 1
    for expected in ("STS_001", "Failed:", "no couch", "t1-limb", "Water-equivalent"):
        assert expected in text


def test_a_stored_result_opens_whole_and_only_a_pacs_gets_all_of_it(home, patient, tmp_path):
    result = process(home, scans(patient, (Role.MR_T2, Role.CT)), tmp_path / "scans")
    save_result(result, tmp_path / "result")
    stored = load_result(tmp_path / "result")
    assert stored.summary == result.summary
    assert np.array_equal(stored.maps[Quantity.SCT].voxels, result.maps[Quantity.SCT].voxels)

    def series_sent_to(kind):
        files = export_result(
            tmp_path / "result", tmp_path / kind, format=ExportFormat.CLASSIC, clinical=True, kind=kind
        )
        headers = [pydicom.dcmread(file, stop_before_pixels=True) for file in files]
        return sorted({header.SeriesInstanceUID: header.Modality for header in headers}.values())

    assert series_sent_to("tps") == ["CT", "REG", "REG"]
    assert series_sent_to("pacs") == ["CT", "CT", "DOC", "REG", "REG", "SR"]


def test_density_refuses_an_hu_curve(rhonode, home, density_scans, tmp_path):
    options = ("--calibration", "reference-120kvp", "--home", home.folder, "--out", tmp_path / "out")
    assert "hu-curve" in rhonode("density", density_scans, *options, expect=2).err


def test_scanner_maps_must_be_there_when_asked_for(rhonode, home, density_scans, tmp_path):
    options = ("--scanner-maps", "--home", home.folder, "--out", tmp_path / "out")
    assert "ct_electron_density" in rhonode("density", density_scans, *options, expect=2).err
