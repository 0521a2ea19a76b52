import json

from conversion.dicom.patterns import load_patterns
from tests.dicom_files import along_z, make_series, save


def volumes(outcome):
    return json.loads(outcome.out)["volumes"]


def test_json_gives_role_shape_and_problems(rhonode, tmp_path):
    save(make_series("ct_low") + make_series("mr_t1", positions_mm=along_z(0, 2, 6)), tmp_path)
    ct, mr = volumes(rhonode("inspect", tmp_path, "--json"))
    assert (ct["role"], ct["shape"], ct["usable"], ct["problems"]) == ("ct_low", [6, 8, 8], True, [])
    assert (mr["role"], mr["usable"]) == ("mr_t1", False)
    assert "a gap of 4 mm" in mr["problems"][0]


def test_the_table_gives_reasons_and_shows_text_as_it_is(rhonode, tmp_path):
    save(make_series("mr_t2", SeriesDescription="[red]骨盤[/red]"), tmp_path)
    out = rhonode("inspect", tmp_path).out
    assert out.count("[red]骨盤[/red]") == 2
    assert "Role mr_t2: long echo and repetition times" in out


def test_repeat_scans_are_called_ambiguous(rhonode, data):
    found = volumes(rhonode("inspect", data / "awkward-dicom/pelvis-t2-siemens", "--json"))
    ambiguous = [each["folder"].rsplit("/")[-1] for each in found if "ambiguous" in str(each["notes"])]
    assert ambiguous == ["repeat-a", "repeat-b"]


def test_the_sites_patterns_apply(rhonode, tmp_path, home_folder):
    home_folder.mkdir()
    (home_folder / "patterns.toml").write_text(
        'format_version = 1\n[[pattern]]\nrole = "ct_high"\nreason = "x"'
    )
    save(make_series("ct"), tmp_path / "scan")
    assert volumes(rhonode("inspect", tmp_path / "scan", "--json"))[0]["role"] == "ct_high"


def test_the_shipped_patterns_can_be_printed_for_editing(rhonode, tmp_path):
    (tmp_path / "patterns.toml").write_text(rhonode("inspect", "--print-patterns").out)
    assert load_patterns(tmp_path / "patterns.toml") == load_patterns()


def test_a_folder_without_images_is_refused(rhonode, tmp_path):
    assert "No CT or MR images" in rhonode("inspect", tmp_path, expect=2).err
