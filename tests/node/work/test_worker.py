"""Cases that go wrong in the worker process."""

import pytest
from sqlalchemy import update
from sqlalchemy.exc import IntegrityError

from db.schema.cases import StoredResult
from node.cases.decisions import retry_case
from node.commissioning.models import approve_model
from tests.node.clinic import DENSITY_ROLES, PHYSICIST, scan, until


def test_a_case_that_kills_the_worker_fails_after_its_attempts_and_blocks_no_other(open_clinic):
    clinic = open_clinic({"matching.quiet_s": 0, "processing.attempts": 2})
    clinic.destination("tps")
    clinic.rule()
    clinic.store([*scan("mr_t1", PatientID="KILLS"), *scan("mr_t1")])
    clinic.serve()
    assert (
        "failed 2 times: the worker process died with exit code -9" in clinic.await_state("failed")["reason"]
    )
    assert len(clinic.case(2)["results"]) == 1
    assert "failed" in clinic.alerts()


def test_a_case_that_hangs_is_cut_off(open_clinic):
    clinic = open_clinic({"matching.quiet_s": 0, "processing.attempts": 1, "processing.timeout_s": 1})
    clinic.destination("tps")
    clinic.rule()
    clinic.store(scan("mr_t1", PatientID="HANGS"))
    clinic.serve()
    assert "longer than the limit of 1 s" in clinic.await_state("failed")["reason"]


def test_a_running_case_shows_its_progress_stalls_no_sender_and_is_queued_again_at_shutdown(desk):
    desk.rule()
    desk.store(scan("mr_t1", PatientID="HANGS"))
    with desk.serving():
        until(lambda: desk.case()["stage"])
        assert [desk.case()[key] for key in ("state", "stage", "stage_done")] == ["running", "inferring", 0.5]
        desk.send(scan("ct"))
    assert desk.case()["state"] == "queued"


def test_input_that_cannot_be_processed_holds_the_case_with_the_reason(desk):
    desk.rule()
    desk.rule("density", name="density")
    desk.store([*scan("mr_t1", PatientID="UNREADABLE"), *scan(*DENSITY_ROLES)])
    desk.serve()
    assert "The pixels cannot be decoded" in desk.await_state("held", 1)["reason"]
    assert "No calibration fits the scanner 'Simulated Tiny'" in desk.await_state("held", 2)["reason"]
    retry_case(desk.home, 1, PHYSICIST)
    assert desk.await_state("held", 1)["results"] == []


def test_higher_priority_runs_first_and_results_cannot_be_changed(desk):
    approve_model(desk.home, "light-sct", PHYSICIST)
    peer = desk.peer("archive", "pacs")
    desk.rule(name="routine", send_to=["archive"], body_part=["PELVIS"])
    desk.rule(name="urgent", send_to=["archive"], body_part=["HEAD"], priority=5)
    desk.store([*scan("mr_t1"), *scan("mr_t1", PatientID="URGENT", BodyPartExamined="HEAD")])
    desk.serve()
    desk.await_state("delivered", 1)
    assert next(iter(peer.stored.values())).PatientID == "URGENT"
    with pytest.raises(IntegrityError, match="permanent"), desk.home.session() as session:
        session.execute(update(StoredResult).values(checks=[]))
