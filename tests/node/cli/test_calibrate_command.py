import json
import shutil


def test_calibrating_again_keeps_the_name_and_never_replaces_other_content(rhonode, data, tmp_path):
    scans = data / "twinbeam-simulated"
    without_mr = shutil.ignore_patterns("water", "fat", "stir")
    copy = shutil.copytree(scans / "calibration-head", tmp_path / "copy", ignore=without_mr)
    first = json.loads(rhonode("calibrate", scans / "calibration-head", "--json").out)
    assert f"Stored as {first['name']}" in rhonode("calibrate", copy).out
    refusal = rhonode("calibrate", scans / "calibration-body", "--name", first["name"], expect=2)
    assert first["name"] in refusal.err


def test_a_workbook_gives_a_curve_and_a_picture(rhonode, data, home_folder):
    (workbook,) = (data / "hlut-workbooks").glob("*Siemens*")
    assert "left out" in rhonode("calibrate", workbook, "--size", "head", "--name", "head").out
    assert (home_folder / "calibrations" / "head.png").read_bytes().startswith(b"\x89PNG")
    assert "Gammex" in rhonode("calibration", "show", "head").out


def test_two_workbooks_are_refused(rhonode):
    assert "by itself" in rhonode("calibrate", "one.xlsx", "other.xlsx", expect=2).err


def test_a_folder_without_a_table_is_refused(rhonode, tmp_path):
    assert "no inserts.csv" in rhonode("calibrate", tmp_path, expect=2).err
