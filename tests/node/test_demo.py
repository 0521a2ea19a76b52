import json
import re

from PIL import Image

from conversion.dicom.folders import find_stacks
from conversion.dicom.patterns import load_patterns


def test_demo_delivers_accurate_maps_and_leaves_the_users_home_alone(rhonode, tmp_path, home_folder):
    out = tmp_path / "demo"
    printed = rhonode("demo", "--keep", "--out", out).out

    density, spr, sct = map(float, re.search(r"Whole body +(\S+) % +(\S+) % +(\d+) HU", printed).groups())
    assert 0 < density < 2
    assert 0 < spr < 2
    assert 0 < sct < 40
    assert "simulated" in printed
    devices = {stack.info.scanner.model for stack in find_stacks([out / "tps"], load_patterns())}
    assert devices == {"RHONODE-DENSITY", "RHONODE-SPR", "RHONODE-SCT"}
    status = json.loads(rhonode("status", "--json", "--home", out / "node").out)
    assert [case["state"] for case in status["cases"]] == ["delivered", "delivered"]
    with Image.open(out / "demo.png") as picture:
        assert picture.convert("L").entropy() > 2
    assert [path.read_bytes()[:4] for path in out.glob("*.pdf")] == [b"%PDF"] * 2
    assert not home_folder.exists()


def test_demo_refuses_a_folder_in_use(rhonode, tmp_path):
    (tmp_path / "demo.png").write_text("mine")
    assert "is not empty" in rhonode("demo", "--out", tmp_path, expect=2).err
    assert (tmp_path / "demo.png").read_text() == "mine"
