"""Choosing, creating, rejecting and rerunning, through the command line."""

import json

import pytest
from pydicom.uid import generate_uid

from tests.node.clinic import DENSITY_ROLES, MR_ROLES, scan


def uids(datasets):
    return list(dict.fromkeys(dataset.SeriesInstanceUID for dataset in datasets))


def used(desk, case_id=1):
    return {line["series_uid"] for line in desk.case(case_id)["series"] if line["used"]}


def test_a_repeat_holds_the_case_until_someone_chooses_and_a_later_one_holds_it_again(desk, rhonode):
    desk.rule("density")
    rest, repeat = scan(*DENSITY_ROLES), scan(*MR_ROLES[:2])
    desk.store([*rest, *repeat])
    assert "2 volumes could be mr_dixon_water" in rhonode("case", "show", 1).out
    assert sum(line["candidate"] and not line["used"] for line in desk.case()["series"]) == 4
    assert "is queued" in rhonode("case", "choose", 1, "--series", *uids(repeat), "--by", "physicist").out
    assert used(desk) == {*uids(repeat), *uids(rest)[:2], uids(rest)[4]}
    assert desk.case()["history"][0]["by"] == "physicist"
    desk.store(scan("mr_dixon_fat"))
    assert desk.case()["state"] == "held"


def test_a_shared_mr_serves_the_case_that_it_is_chosen_for(desk, rhonode):
    desk.rule("density")
    mr = scan(*MR_ROLES)
    desk.store(
        [*mr, *scan("ct_low", "ct_high"), *scan("ct_low", "ct_high", FrameOfReferenceUID=generate_uid())]
    )
    numbers = desk.case(2)["reason"].partition("--series ")[2].rstrip(".").split()
    rhonode("case", "choose", 2, "--series", *numbers)
    assert [case["state"] for case in desk.cases()] == ["held", "queued"]


@pytest.mark.parametrize(
    ("other", "why"),
    [
        ({"PatientID": "P2"}, "another patient"),
        ({"PatientBirthDate": "19800101"}, "another birth date"),
        ({"IssuerOfPatientID": "OTHER"}, "another issuer"),
    ],
)
def test_nobody_can_choose_another_patients_series(desk, rhonode, other, why):
    desk.rule(with_ct=True)
    foreign = scan("ct", **other)
    desk.store([*scan("mr_t1"), *foreign])
    assert why in rhonode("case", "choose", 1, "--series", *uids(foreign), expect=2).err
    assert (desk.case()["state"], desk.case()["history"]) == ("waiting", [])


def test_choosing_overrules_the_minimum_extent_but_not_a_gap(desk, rhonode):
    desk.rule()
    short, gapped = scan("mr_t1", slices=5), scan("mr_t1", slices=20, PatientID="P2")
    desk.store([*short, *gapped[:9], *gapped[10:]])
    assert "is queued" in rhonode("case", "choose", 1, "--series", *uids(short)).out
    assert "is held" in rhonode("case", "choose", 2, "--series", *uids(gapped)).out


def test_a_case_can_be_created_outside_the_rules_conditions_and_window(desk, rhonode):
    desk.rule(with_ct=True, body_part=["HEAD"])
    mr, ct = scan("mr_t1"), scan("ct", StudyDate="20250101")
    desk.store([*mr, *ct])
    assert (
        "built on its MR" in rhonode("case", "create", "--rule", "rule", "--series", *uids(ct), expect=2).err
    )
    assert (
        "Case 1 is queued" in rhonode("case", "create", "--rule", "rule", "--series", *uids([*mr, *ct])).out
    )
    assert used(desk) == set(uids([*mr, *ct]))


def test_a_rejected_case_stays_rejected_until_it_is_rerun(desk, rhonode):
    desk.rule(with_ct=True)
    desk.store(scan("mr_t1"))
    assert "reason is empty" in rhonode("case", "reject", 1, "--by", "A", "--reason", " ", expect=2).err
    assert "name is empty" in rhonode("case", "reject", 1, "--by", "", "--reason", "B", expect=2).err
    rhonode("case", "reject", 1, "--by", "physicist", "--reason", "Wrong table top.")
    desk.store(scan("ct"))
    assert json.loads(rhonode("status", "--json").out)["cases"] == [
        {"id": 1, "state": "rejected", "reason": "Rejected by physicist: Wrong table top."}
    ]
    assert "is queued" in rhonode("case", "rerun", 1).out


def test_a_case_without_a_result_cannot_be_released_or_retried(desk, rhonode):
    desk.rule()
    desk.store(scan("mr_t1", slices=5))
    assert "no held result" in rhonode("case", "release", 1, "--by", "A", "--reason", "B", expect=2).err
    assert "Nothing of case 1 has failed" in rhonode("case", "retry", 1, expect=2).err
    assert "no case 7" in rhonode("case", "show", 7, expect=2).err


def test_an_assigned_role_opens_a_case_and_outlasts_more_slices(desk, rhonode):
    desk.rule()
    series = scan("mr_t1", slices=20, SeriesDescription="research", EchoTime=None, RepetitionTime=None)
    desk.store(series[:15])
    assert desk.cases() == []
    assert "cannot be ct" in rhonode("series", "set-role", *uids(series), "ct", expect=2).err
    rhonode("series", "set-role", *uids(series), "mr_t1")
    desk.store(series[15:])
    assert [(line["slices"], line["used"]) for line in desk.case()["series"]] == [(20, True)]
    rhonode("series", "set-role", 1, "none")
    assert desk.case()["state"] == "held"


@pytest.mark.filterwarnings("ignore:Found unknown escape sequence")
def test_a_patients_text_stays_text_in_searches_and_on_the_terminal(desk, rhonode):
    desk.rule()
    desk.store([*scan("mr_t1", PatientID="[red]%'", PatientName="A\x1b[2JB"), *scan("mr_t1")])
    assert [
        case["id"] for case in json.loads(rhonode("case", "list", "--patient", "%'", "--json").out)["cases"]
    ] == [1]
    shown = rhonode("case", "show", 1).out + rhonode("case", "list").out
    assert "[red]%'" in shown
    assert "\x1b" not in shown
