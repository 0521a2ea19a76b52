import json
import re
import subprocess
import sys

import pytest

from conversion.errors import InputError
from node.home import Home
from node.settings import Settings, load_settings


def test_a_new_home_has_the_safe_defaults(home_folder):
    settings = Home(home_folder).settings
    assert (settings.dicom.host, settings.dicom.port, settings.dicom.ae_title) == (
        "127.0.0.1",
        11112,
        "RHONODE",
    )
    assert (settings.matching.quiet_s, settings.delivery.settle_s) == (10, 30)


def test_the_commented_settings_are_the_defaults(home_folder):
    path = Home(home_folder).settings_file
    text, count = re.subn(r"(?m)^# (?=\w+ = )", "", path.read_text())
    path.write_text(text)
    assert count > 10
    assert load_settings(path) == Settings()


def test_settings_saved_by_notepad_are_read(tmp_path):
    (tmp_path / "settings.toml").write_bytes(b"\xef\xbb\xbf[matching]\r\nquiet_s = 3\r\n")
    assert load_settings(tmp_path / "settings.toml").matching.quiet_s == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[matching]\nquiet = 3", "matching.quiet = 3"),
        ("[dicom]\nport = -1", "dicom.port = -1"),
        ("[dicom]\nhost = localhost", "line 2"),
    ],
)
def test_a_faulty_setting_is_named(tmp_path, text, message):
    (tmp_path / "settings.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_settings(tmp_path / "settings.toml")


def test_a_damaged_database_is_named_and_left_alone(home_folder, rhonode):
    home_folder.mkdir()
    (home_folder / "rhonode.db").write_bytes(b"not a database" * 100)
    assert "rhonode.db cannot be opened" in rhonode("status", expect=2).err
    assert (home_folder / "rhonode.db").read_bytes() == b"not a database" * 100


def imported_by(code):
    listing = "import json, sys; print(json.dumps(sorted(sys.modules)))"
    printed = subprocess.run([sys.executable, "-c", f"{code}\n{listing}"], capture_output=True, check=True)
    return set(json.loads(printed.stdout.splitlines()[-1]))


def test_admin_commands_import_nothing_heavy(home_folder):
    Home(home_folder)
    commands = [["status"], *([name, "list"] for name in ("rule", "case", "source", "destination", "model"))]
    code = f"from node.cli.app import app\nfor words in {commands}: app(words, standalone_mode=False)"
    assert not imported_by(code) & {"alembic", "numpy", "pydicom", "pynetdicom", "torch"}


def test_the_receiving_process_does_not_import_torch():
    assert "torch" not in imported_by("import node.server")
