"""`rhonode doctor` finds each fault, and says how to mend it."""

import json
import socket

import pytest

from node.commissioning.models import approve_model
from node.site.sources import add_source
from tests.node.clinic import LOOPBACK, PHYSICIST, write_settings

ANY_PORTS = {"dicom.port": 0, "console.port": 0}


@pytest.fixture
def doctor(rhonode):
    def messages(grade="problem"):
        outcome = rhonode("doctor", "--json", expect=None)
        findings = json.loads(outcome.out)["findings"]
        assert outcome.code == any(one["grade"] == "problem" for one in findings)
        return " ".join(one["message"] for one in findings if one["grade"] == grade)

    return messages


@pytest.fixture
def ready(open_clinic):
    clinic = open_clinic(ANY_PORTS)
    clinic.tps = clinic.peer("tps")
    clinic.rule()
    return clinic


def test_a_ready_node_has_no_problem_and_an_unapproved_model_is_a_warning(ready, doctor, rhonode):
    assert doctor() == ""
    assert "rhonode model approve light-sct" in doctor("warning")
    approve_model(ready.home, "light-sct", PHYSICIST)
    assert "approve" not in doctor("warning")
    assert "tps answers an echo" in rhonode("doctor").out


def test_a_new_node_is_told_its_next_steps(home_folder, doctor):
    write_settings(home_folder, ANY_PORTS)
    assert all(step in doctor() for step in ("rhonode source add", "rhonode rule add"))
    assert all(step in doctor("warning") for step in ("rhonode user add", "rhonode serve"))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"dicom.prot": 104}, "dicom.prot"),
        ({"dicom.min_free_disk_mb": 10**12}, "images are refused"),
        ({"dicom.tls": '"mutual"'}, "needs a certificate"),
        ({"console.key_file": '"missing.key"'}, "missing.key"),
    ],
)
def test_it_finds_faulty_settings(home_folder, doctor, settings, cause):
    write_settings(home_folder, ANY_PORTS | settings)
    assert cause in doctor()


def test_it_finds_a_port_in_use(home_folder, doctor):
    with socket.create_server((LOOPBACK, 0)) as taken:
        write_settings(home_folder, ANY_PORTS | {"dicom.port": taken.getsockname()[1]})
        assert "change dicom.host or dicom.port" in doctor()


def test_it_finds_every_fault_of_a_site_in_one_run(ready, doctor):
    (ready.home.models_folder / "light-sct" / "weights.safetensors").write_bytes(b"changed")
    ready.rule("density", name="pelvis")
    ready.tps.entity.shutdown()
    add_source(ready.home, "FAR", "scanner.invalid", PHYSICIST)
    ready.home.folder.chmod(0o755)
    problems = doctor()
    for remedy in ("Copy the model again", "rhonode calibrate", "Check its address", "Set dicom.host"):
        assert remedy in problems
    assert "chmod 700" in doctor("warning")


def test_it_finds_a_damaged_database(ready, doctor):
    ready.home.database.close()
    with ready.home.database_file.open("r+b") as file:
        file.seek(-4096, 2)
        file.write(b"\xff" * 4096)
    assert "backup" in doctor()
