"""Runs the commissioning page's commands, from a wheel, outside the checkout.

The new environment borrows this one's libraries. RHONODE_FRESH_INSTALL=1 installs them as the page does.
"""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.interop.peers import free_port, storescp

ROOT = Path(__file__).parents[2]
BORROWING = f"""
{sys.executable} -m venv --without-pip venv
{sys.executable} -m pip --python venv/bin/python install --quiet --no-deps --no-index rhonode-*.whl
echo {sysconfig.get_path("purelib")} > "$(echo venv/lib/*/site-packages)/borrowed.pth"
"""


def test_the_page_takes_a_wheel_to_a_delivered_case(data, tmp_path):
    site, install, *steps = re.findall(
        r"```sh\n(.*?)```", (ROOT / "docs/commissioning.md").read_text(), re.DOTALL
    )
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    (tmp_path / "phantom").symlink_to(data / "twinbeam-simulated/calibration-head")
    (tmp_path / "check-phantom").symlink_to(data / "twinbeam-simulated/unseen-small")
    (tmp_path / "patient").mkdir()
    for role in "low", "high", "water", "fat", "stir":
        (tmp_path / "patient" / role).symlink_to(data / "twinbeam-simulated/unseen-large" / role)

    with storescp(tmp_path / "tps") as tps:
        our_site = f"""
            NODE_HOST=127.0.0.1 NODE_PORT={free_port()} CONSOLE_PORT={free_port()} SCANNER_HOST=127.0.0.1
            TPS_HOST=127.0.0.1 TPS_PORT={tps.port}
            trap 'kill $(jobs -p); wait' EXIT
        """
        script = [site, our_site, install if os.environ.get("RHONODE_FRESH_INSTALL") else BORROWING, *steps]
        run = subprocess.run(
            ["timeout", "500", "bash", "-ec", "\n".join(script)],
            cwd=tmp_path,
            input="a long passphrase\n",
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, run.stdout + run.stderr
        descriptions = {dataset.SeriesDescription for dataset in tps.datasets() if dataset.Modality == "CT"}
    assert "delivered" in run.stdout
    assert len(descriptions) == 2
    assert not any("NOT FOR CLINICAL USE" in description for description in descriptions)
