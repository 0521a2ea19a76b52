"""What goes once it is old, and what never does."""

from datetime import timedelta

import pytest

from db.schema.base import now
from node.audit import list_audit
from node.cases.decisions import reject_case, release_case
from node.cases.series import list_series
from node.commissioning.models import approve_model
from node.receive.refusals import RefusalError
from node.receive.storage import Storage
from node.upkeep.retention import retention_paused
from tests.node.clinic import PHYSICIST, scan


@pytest.fixture
def retain(desk, monkeypatch):
    """Runs one round of retention so many days from now."""

    def run(days):
        with monkeypatch.context() as future:
            future.setattr("node.upkeep.retention.now", lambda: now() + timedelta(days=days))
            desk.retain()

    return run


def files(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def patients(clinic):
    return {volume["patient_id"] for volume in list_series(clinic.home)}


def test_only_ended_cases_lose_their_images_and_a_held_one_can_still_go_out(desk, retain, rhonode):
    approve_model(desk.home, "light-sct", PHYSICIST)
    peer = desk.peer("planning")
    desk.rule(send_to=["planning"], body_part=["PELVIS"])
    desk.rule(name="unreachable", body_part=["HEAD"])
    desk.rule("density", name="density")
    for patient_id in ("DELIVERED", "FAILS", "UNREADABLE"):
        desk.store(scan("mr_t1", PatientID=patient_id))
    desk.store(scan("mr_t1", PatientID="UNSENT", BodyPartExamined="HEAD"))
    desk.store(scan("ct_low", "ct_high", PatientID="WAITING"))
    with desk.serving():
        for case_id, state in enumerate(("delivered", "held", "held", "sending", "waiting"), start=1):
            desk.await_state(state, case_id)
    (report := desk.home.results_folder / "case-1/v1/report.pdf").touch()
    before = files(desk.home.folder)

    retain(days=89)
    assert files(desk.home.folder) == before
    retain(days=91)
    assert patients(desk) == {"FAILS", "UNREADABLE", "UNSENT", "WAITING"}
    assert desk.instance_count() == len(files(desk.home.instances_folder)) == 75
    assert len(before - files(desk.home.folder)) == 15 + 1 + 15
    assert report.exists()
    assert (list_audit(desk.home)[0]["by"], list_audit(desk.home)[0]["action"]) == ("retention", "remove")
    assert "no longer stored" in rhonode("case", "rerun", 1, expect=2).err

    desk.store(scan("ct", PatientID="DELIVERED"))
    assert desk.case(1)["state"] == "delivered"
    assert "in_doubt" not in desk.alerts()
    release_case(desk.home, 2, PHYSICIST)
    desk.serve()
    desk.await_state("delivered", 2)
    assert peer.series_sizes() == [15, 15]


def test_a_series_without_a_case_is_kept_as_long_as_a_rule_could_join_it(desk, retain):
    desk.rule("density", window_days=200)
    desk.store(scan("mr_stir"))
    retain(days=199)
    assert desk.instance_count() == 15
    retain(days=201)
    retain(days=202)
    assert (desk.instance_count(), list(desk.home.instances_folder.iterdir())) == (0, [])


def test_a_recent_arrival_keeps_the_inputs_of_a_patients_ended_case(desk, retain, monkeypatch):
    desk.rule()
    desk.store([*scan("mr_t1"), *scan("ct", PatientID="NO-CASE")])
    reject_case(desk.home, 1, PHYSICIST)
    monkeypatch.setattr("node.receive.storage.now", lambda: now() + timedelta(days=50))
    monkeypatch.setattr("node.matching.matcher.now", lambda: now() + timedelta(days=51))
    desk.store([*scan("ct", slices=2), *scan("ct", slices=1, PatientID="NO-CASE")])
    retain(days=91)
    assert desk.instance_count() == 15 + 2 + 1
    retain(days=141)
    assert desk.instance_count() == 0


def test_what_a_kill_left_and_what_was_quarantined_go_once_old(desk, retain):
    desk.rule()
    desk.store([*scan("mr_t1"), *(lone := scan("ct", slices=1, PatientID="P2"))])
    lone[0].PixelData = bytes(range(128))
    with pytest.raises(RefusalError):
        desk.store(lone)
    desk.match()
    unacknowledged = Storage(desk.home).begin()
    unacknowledged.finish()
    retain(days=89)
    assert unacknowledged.path.exists()
    retain(days=93)
    assert len(files(desk.home.instances_folder)) == desk.instance_count() == 15
    assert files(desk.home.quarantine_folder) == set()


def test_an_old_file_that_was_sent_again_and_is_not_matched_yet_stays(desk, retain):
    desk.store(series := scan("ct", slices=2))
    desk.store(series[:1], match=False)
    retain(days=93)
    assert len(files(desk.home.instances_folder)) == desk.instance_count() == 2


def test_nothing_is_removed_during_a_backup(desk, retain):
    desk.store(scan("ct"))
    with retention_paused(desk.home):
        retain(days=91)
    assert desk.instance_count() == 15
    retain(days=91)
    assert desk.instance_count() == 0
