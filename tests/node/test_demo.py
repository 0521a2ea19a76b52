import json
import re
import signal
import subprocess

import requests
from PIL import Image

from conversion.dicom.folders import find_stacks
from conversion.dicom.patterns import load_patterns
from node.pipeline.summary import SUMMARY_FILE
from tests.programs import RHONODE


def test_demo_delivers_accurate_maps_and_keeps_the_console_open(rhonode, tmp_path, home_folder):
    out = tmp_path / "demo"
    command = [RHONODE, "demo", "--keep", "--out", out]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            printed = ""
            while "Ctrl-C" not in printed and (line := demo.stdout.readline()):
                printed += line
            url = re.search(r"Console +(http://127.0.0.1:\d+)", printed)[1]
            page = requests.get(url, headers={"Accept": "text/html"}, timeout=120)
        finally:
            demo.send_signal(signal.SIGTERM)
    assert demo.returncode == 0
    assert "password" in page.text

    density, spr, sct = map(float, re.search(r"Whole body +(\S+) % +(\S+) % +(\d+) HU", printed).groups())
    assert 0 < density < 2
    assert 0 < spr < 2
    assert 0 < sct < 40
    assert all(float(mm) < 2 for mm in re.search(r"Range at 200 MeV +(\S+) mm +(\S+) mm", printed).groups())
    assert "trained on simulated data" in printed
    devices = {stack.info.scanner.model for stack in find_stacks([out / "tps"], load_patterns())}
    assert devices == {"RHONODE-DENSITY", "RHONODE-SPR", "RHONODE-SCT"}
    cases = json.loads(rhonode("status", "--json", "--home", out / "node").out)["cases"]
    assert [case["state"] for case in cases] == ["delivered", "delivered", "held"]
    assert "metal" in cases[2]["reason"].lower()
    summaries = [path.read_text() for path in (out / "node").rglob(SUMMARY_FILE)]
    assert sum("ml of metal has titanium's values" in summary for summary in summaries) == 1
    with Image.open(out / "demo.png") as picture:
        assert picture.convert("L").entropy() > 2
    assert [path.read_bytes()[:4] for path in out.glob("*.pdf")] == [b"%PDF"] * 2
    assert not home_folder.exists()


def test_demo_refuses_a_folder_in_use(rhonode, tmp_path):
    (tmp_path / "demo.png").write_text("mine")
    assert "is not empty" in rhonode("demo", "--out", tmp_path, expect=2).err
    assert (tmp_path / "demo.png").read_text() == "mine"
