"""A running node with a light pipeline, between a scanner and its destinations."""

import stat
from datetime import datetime, timedelta

import pytest

from conversion.errors import InputError
from node.audit import list_audit
from node.cases.decisions import choose_series, reject_case, release_case, rerun_case
from node.commissioning.models import approve_model
from tests.node.clinic import PHYSICIST, scan, send, until


@pytest.fixture
def approved(clinic):
    approve_model(clinic.home, "light-sct", PHYSICIST)
    return clinic


def test_an_approved_result_that_passes_goes_everywhere_unattended(approved):
    tps, pacs = approved.peer("tps"), approved.peer("pacs", "pacs")
    approved.serve()
    approved.rule(send_to=["tps", "pacs"])
    approved.send(scan("mr_t1"))
    approved.await_state("delivered")
    assert tps.series_sizes() == pacs.series_sizes() == [15]
    assert tps.descriptions() == pacs.descriptions() == {"Result"}
    assert approved.alerts() == []

    own = [path for path in approved.home.folder.rglob("*") if "models" not in path.parts]
    assert len(own) > 45
    assert [path for path in own if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_an_unapproved_result_is_labelled_for_the_pacs_and_held_for_the_tps(clinic):
    tps, pacs = clinic.peer("tps"), clinic.peer("pacs", "pacs")
    clinic.rule(send_to=["tps", "pacs"])
    clinic.serve()
    clinic.send(scan("mr_t1"))
    until(lambda: len(pacs.stored) == 15)
    assert "light-sct is not approved" in clinic.await_state("held", versions=1)["reason"]
    assert pacs.descriptions() == {"NOT FOR CLINICAL USE Result"}
    assert not tps.offered

    with pytest.raises(InputError, match="version 1, not 2"):
        release_case(clinic.home, 1, PHYSICIST, version=2)
    release_case(clinic.home, 1, PHYSICIST)
    clinic.await_state("delivered")
    assert tps.descriptions() == {"Result"}
    assert not tps.stored.keys() & pacs.stored.keys()
    entry = list_audit(clinic.home, subject="case 1")[0]
    assert (entry["action"], entry["by"], entry["reason"]) == ("release", "physicist", "Reviewed.")
    assert clinic.alerts() == []


def test_a_failed_check_holds_every_delivery_and_a_rejection_ends_them(approved):
    tps, pacs = approved.peer("tps"), approved.peer("pacs", "pacs")
    approved.rule(send_to=["tps", "pacs"])
    approved.serve()
    approved.send(scan("mr_t1", PatientID="FAILS"))
    case = approved.await_state("held")
    assert "The MR is too short." in case["reason"]
    assert [delivery["state"] for delivery in case["results"][0]["deliveries"]] == ["held", "held"]

    reject_case(approved.home, 1, PHYSICIST)
    with pytest.raises(InputError, match="no held result"):
        release_case(approved.home, 1, PHYSICIST)
    rerun_case(approved.home, 1, PHYSICIST)
    first, _ = approved.await_state("held", versions=2)["results"]
    assert [delivery["state"] for delivery in first["deliveries"]] == ["rejected", "rejected"]
    assert tps.offered == pacs.offered == []


def test_slices_that_come_after_the_quiet_time_supersede_the_result(approved):
    tps = approved.peer("tps")
    approved.rule()
    approved.serve()
    series = scan("mr_t1", slices=20)
    approved.send(series[:15])
    until(lambda: 15 in tps.series_sizes())
    for dataset in series[15:]:
        approved.send([dataset])
    until(lambda: tps.series_sizes()[-1] == 20)
    case = approved.await_state("delivered")
    assert len(case["results"]) > 1
    assert len(approved.cases()) == 1
    assert {"in_doubt", "superseded"} <= {*approved.alerts()}


def test_a_release_must_name_a_result_that_has_replaced_the_held_one(clinic):
    tps = clinic.peer("tps")
    clinic.rule()
    clinic.serve()
    series = scan("mr_t1", slices=16)
    clinic.send(series[:15])
    clinic.await_state("held", versions=1)
    clinic.send(series[15:])
    clinic.await_state("held", versions=2)
    with pytest.raises(InputError, match="--version 2"):
        release_case(clinic.home, 1, PHYSICIST)
    release_case(clinic.home, 1, PHYSICIST, version=2)
    clinic.await_state("delivered")
    assert tps.series_sizes() == [16]


def test_rejecting_a_case_that_a_tps_holds_part_of_raises_an_alert(approved):
    tps = approved.peer("tps", script=[0, 0, 0xC000])
    approved.rule()
    approved.serve()
    approved.send(scan("mr_t1"))
    assert "It has taken 2 of the 15 files" in approved.await_state("failed")["reason"]
    reject_case(approved.home, 1, PHYSICIST)
    assert (tps.series_sizes(), approved.alerts()) == ([2], ["in_doubt"])


def test_the_settle_time_keeps_a_truncated_result_from_the_tps(open_clinic):
    clinic = open_clinic({"delivery.settle_s": 3600})
    approve_model(clinic.home, "light-sct", PHYSICIST)
    tps, pacs = clinic.peer("tps"), clinic.peer("pacs", "pacs")
    clinic.rule(send_to=["tps", "pacs"])
    clinic.serve()
    series = scan("mr_t1", slices=20)
    clinic.send(series[:15])
    until(lambda: 15 in pacs.series_sizes())
    clinic.send(series[15:])
    until(lambda: 20 in pacs.series_sizes())

    def to_tps():
        deliveries = [one for result in clinic.case()["results"] for one in result["deliveries"]]
        return [one["state"] for one in deliveries if one["destination"] == "tps"]

    until(lambda: to_tps()[-2:] == ["superseded", "sending"])
    assert not tps.offered


def test_a_tps_is_served_once_the_settle_time_has_passed(open_clinic):
    clinic = open_clinic({"delivery.settle_s": 3})
    approve_model(clinic.home, "light-sct", PHYSICIST)
    arrivals = []
    clinic.peer("tps", script=[lambda event: arrivals.append(datetime.now()) or 0])
    clinic.rule()
    clinic.serve()
    *early, last = scan("mr_t1")
    clinic.send(early)
    before_last = datetime.now()
    clinic.send([last])
    clinic.await_state("delivered")
    assert arrivals[0] - before_last >= timedelta(seconds=3)


def test_a_repeat_scan_puts_a_delivered_result_in_doubt_until_someone_chooses(approved):
    tps = approved.peer("tps")
    approved.rule()
    approved.serve()
    first = scan("mr_t1")
    approved.send(first)
    versions = len(approved.await_state("delivered")["results"])
    approved.send(scan("mr_t1"))
    assert "2 volumes could be mr_t1" in approved.await_state("held")["reason"]
    assert "in_doubt" in approved.alerts()

    choose_series(approved.home, 1, [first[0].SeriesInstanceUID], PHYSICIST)
    approved.await_state("delivered", versions=versions)
    assert len(tps.series_sizes()) == versions


def test_our_own_output_coming_back_starts_nothing(approved):
    tps = approved.peer("tps")
    approved.rule()
    approved.rule(name="compared", with_ct=True)
    approved.serve()
    approved.send(scan("mr_t1"))
    approved.await_state("delivered", case_id=2)
    assert {response.Status for response in send(approved.port, list(tps.stored.values()))} == {0}
    approved.send(scan("mr_t1", PatientID="LATER"))
    approved.await_state("delivered", case_id=4)
    assert approved.case(1)["reason"] == "Waiting for ct."
    assert len(approved.cases()) == 4
