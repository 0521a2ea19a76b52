"""A home, copied while in use and brought back elsewhere."""

import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pydicom import dcmread

from conversion.dicom.pixels import load_volume
from conversion.terms import ExportFormat, Quantity, Role
from db.schema.images import StoredVolume
from node.alerts import list_alerts
from node.audit import list_audit
from node.cases.decisions import release_case
from node.cases.views import list_cases, node_status
from node.home import Home
from node.matching.volumes import whole_stack
from node.pipeline.export import export_result
from node.pipeline.summary import load_summary
from node.server import Node
from tests.node.clinic import PHYSICIST, scan, until
from tests.node.console.results import write_result
from tests.node.endurance.kills import check_stored
from tests.node.light_pipeline import LightPipeline


@pytest.fixture
def backup(desk, rhonode, tmp_path):
    desk.store(scan("ct", slices=2))
    rhonode("backup", tmp_path / "backup")
    return tmp_path / "backup"


def test_a_backup_taken_while_slices_arrive_gives_a_node_that_carries_on(clinic, rhonode, tmp_path):
    tps = clinic.peer("tps")
    clinic.rule()
    arriving = scan("ct", slices=150, PatientID="ARRIVING")
    with clinic.serving(), ThreadPoolExecutor(1) as sender:
        clinic.send(scan("mr_t1"))
        clinic.await_state("held")
        sending = sender.submit(clinic.send, arriving)
        until(lambda: clinic.instance_count() > 20)
        rhonode("backup", tmp_path / "backup")
        sending.result()
    shutil.rmtree(clinic.home.folder)

    rhonode("restore", tmp_path / "backup", "--home", tmp_path / "new")
    home = Home(tmp_path / "new")
    count = node_status(home)["instances"]
    assert count > 20
    check_stored(home, arriving[: count - 15])
    assert (list_alerts(home)[0]["kind"], list_audit(home)[0]["action"]) == ("restored", "restore")
    assert home.settings == clinic.home.settings
    copies = [path for name in ("backup", "new") for path in (tmp_path / name, *(tmp_path / name).rglob("*"))]
    assert [path for path in copies if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
    release_case(home, 1, PHYSICIST)
    with Node(home, 0, pipeline=LightPipeline()):
        until(lambda: list_cases(home)[0]["state"] == "delivered")
    assert tps.series_sizes() == [15]


def test_a_result_still_finds_its_sources_once_the_home_has_moved(desk, tmp_path):
    desk.store(scan("mr_t1"))
    with desk.home.reading() as session:
        stack = whole_stack(desk.home, session.get(StoredVolume, 1))
    volume = load_volume(stack)
    write_result(desk.home.results_folder / "case-1/v1", {Quantity.SCT: volume}, {Role.MR_T1: stack})
    result = desk.home.folder.rename(tmp_path / "moved") / "results/case-1/v1"
    assert np.array_equal(load_volume(load_summary(result).stacks[Role.MR_T1]).voxels, volume.voxels)
    files = export_result(result, tmp_path / "out", format=ExportFormat.CLASSIC, clinical=True, kind="tps")
    assert {dcmread(file).PatientID for file in files} == {"P1"}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda backup: next(backup.rglob("*.dcm")).write_bytes(b"other"), "not as it was backed up"),
        (lambda backup: next(backup.rglob("*.dcm")).unlink(), "No such file"),
        (lambda backup: (backup / "backup.json").unlink(), "not a whole backup"),
    ],
)
def test_a_damaged_backup_makes_no_home(backup, rhonode, tmp_path, damage, message):
    damage(backup)
    assert message in rhonode("restore", backup, "--home", tmp_path / "new", expect=2).err
    assert list(tmp_path.glob("new/*")) == []


def test_nothing_is_overwritten_and_a_mistyped_home_is_not_backed_up(desk, backup, rhonode, tmp_path):
    assert "not empty" in rhonode("restore", backup, expect=2).err
    assert "not empty" in rhonode("backup", backup, expect=2).err
    assert "within the node's home" in rhonode("backup", desk.home.folder / "copy", expect=2).err
    assert "not a node's home" in rhonode("backup", tmp_path / "b", "--home", tmp_path / "typo", expect=2).err
    assert desk.instance_count() == len(list(backup.rglob("*.dcm"))) == 2
