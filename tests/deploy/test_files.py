"""What can be shown of the deployment files without running systemd or a container."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from node.settings import Settings, load_settings
from tests.programs import program

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def run(*command, **variables):
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


@pytest.mark.parametrize("name", ["settings.example.toml", "settings.container.toml"])
def test_example_settings_load(name):
    assert load_settings(DEPLOY / name).dicom.host == "0.0.0.0"


def test_systemd_accepts_the_unit_and_rates_it_well_confined(tmp_path):
    unit, text = tmp_path / "rhonode.service", (DEPLOY / "rhonode.service").read_text()
    unit.write_text(text.replace("/opt/rhonode/bin", str(Path(sys.executable).parent)))
    verified = run(program("systemd-analyze"), "verify", unit)
    assert (verified.returncode, "rhonode.service" in verified.stderr) == (0, False), verified.stderr
    rated = run(program("systemd-analyze"), "security", "--offline=true", "--threshold=20", unit)
    assert rated.returncode == 0, rated.stdout


def test_compose_needs_a_password_and_publishes_the_nodes_ports_on_loopback_only():
    command = (program("docker-compose"), "--file", DEPLOY / "compose.yaml", "config")
    assert "Choose a password" in run(*command, ORTHANC_PASSWORD="").stderr
    assert run(*command, ORTHANC_PASSWORD="chosen").returncode == 0
    published = re.findall(r'- "(.*):\d+:(\d+)"', (DEPLOY / "compose.yaml").read_text())
    assert {host for host, _ in published} == {"127.0.0.1"}
    assert {Settings().dicom.port, Settings().console.port} <= {int(port) for _, port in published}


def test_the_image_gets_every_package_of_the_wheel():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    lines = re.findall(r"^COPY (?!--)(.*) \S+$", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)
    copied = set(" ".join(lines).split())
    assert copied >= {*packages, project["project"]["readme"]}
    assert copied == set(
        re.findall(r"^!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    )
