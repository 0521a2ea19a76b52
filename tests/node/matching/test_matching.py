"""From stored series to cases, and the reasons given."""

import random
from datetime import timedelta

import pytest
from pydicom.uid import generate_uid
from sqlalchemy import select

from db.schema.base import now
from db.schema.cases import Case
from node.cases.series import list_series
from node.matching.trial import try_rule
from node.site.rules import edit_rule, remove_rule
from tests.dicom_files import along_z, enhanced, make_series
from tests.node.clinic import DENSITY_ROLES, MR_ROLES, PHYSICIST, scan


def outcome(clinic):
    (case,) = clinic.cases()
    return case["state"], case["reason"]


def used(clinic, case_id=1):
    return {line["role"]: line["slices"] for line in clinic.case(case_id)["series"] if line["used"]}


def later(monkeypatch, **span):
    for module in ("matcher", "cases"):
        monkeypatch.setattr(f"node.matching.{module}.now", lambda: now() + timedelta(**span))


def test_a_density_case_waits_for_its_mr_and_joins_it_across_frames(desk):
    desk.rule("density")
    desk.store(scan("ct_low", "ct_high", "mr_stir"))
    assert outcome(desk) == ("waiting", "Waiting for mr_dixon_water, mr_dixon_fat.")
    desk.store(scan("mr_dixon_water", "mr_dixon_fat", "mr_in_phase", StudyDate="20260331"))
    assert outcome(desk)[0] == "queued"
    assert used(desk) == dict.fromkeys(DENSITY_ROLES, 15)
    assert all(line["reason"] for line in desk.case()["series"])


def test_nothing_is_matched_before_the_quiet_time(open_clinic, monkeypatch):
    clinic = open_clinic({"matching.quiet_s": 600})
    clinic.destination("tps")
    clinic.rule()
    clinic.store(scan("mr_t1"))
    assert clinic.cases() == []
    later(monkeypatch, seconds=600)
    clinic.match()
    assert outcome(clinic)[0] == "queued"


@pytest.mark.parametrize(
    ("difference", "why"),
    [
        ({"IssuerOfPatientID": "OTHER"}, "another issuer"),
        ({"PatientBirthDate": "19800101"}, "another birth date"),
        ({"PatientName": "Other^Name"}, "another name"),
        ({"PatientSex": "F"}, "another sex"),
        ({"StudyDate": "20260401"}, "31.0 days apart"),
        ({"FrameOfReferenceUID": None}, "no frame of reference"),
    ],
)
def test_a_partner_that_does_not_fit_is_never_joined_and_the_case_says_why(desk, difference, why):
    desk.rule(with_ct=True)
    desk.store([*scan("mr_t1", PatientSex="M"), *scan("ct", **{"PatientSex": "M"} | difference)])
    state, reason = outcome(desk)
    assert state == "waiting"
    assert why in reason


def test_partners_that_contradict_each_other_hold_the_case(desk):
    desk.rule("density")
    desk.store(scan("ct_low", "ct_high", PatientBirthDate=""))
    desk.store([*scan(*MR_ROLES[:2]), *scan("mr_stir", PatientBirthDate="19800101")])
    assert outcome(desk)[0] == "held"
    assert "differ in birth date" in outcome(desk)[1]


@pytest.mark.parametrize("absent", ["PatientID", "FrameOfReferenceUID"])
def test_a_volume_without_identity_is_stored_but_never_matched(desk, absent):
    desk.rule()
    desk.store(scan("mr_t1", **{absent: ""}))
    assert (desk.cases(), len(list_series(desk.home))) == ([], 1)
    assert "it has no " in try_rule(desk.home, "rule")[0]["series"][0]["reason"]


def test_a_gap_holds_the_case_until_the_slice_comes(desk):
    desk.rule()
    series = make_series("mr_t1", positions_mm=along_z(0, 10, 20, 30, 40))
    missing = series.pop(2)
    desk.store(series)
    assert outcome(desk)[0] == "held"
    assert "missing" in outcome(desk)[1]
    desk.store([missing])
    assert (outcome(desk)[0], desk.alerts()) == ("queued", [])


def test_rounding_jitter_passes(desk):
    desk.rule()
    desk.store(make_series("mr_t1", positions_mm=along_z(0, 10.004, 19.997, 30.002, 40)))
    assert outcome(desk)[0] == "queued"


def test_a_short_volume_is_held(desk):
    desk.rule()
    desk.store(scan("mr_t1", slices=14))
    assert "28 mm long, and the rule needs 30" in outcome(desk)[1]


def test_missing_end_slices_show_against_the_partner_series(desk):
    desk.rule("density", model="light-de")
    low, high = scan("ct_low", slices=20), scan("ct_high", slices=20)
    desk.store([*low, *high[:17]])
    assert outcome(desk)[0] == "held"
    assert "has 20 slices" in outcome(desk)[1]
    desk.store(high[17:])
    assert outcome(desk)[0] == "queued"


def test_two_energies_in_one_series_and_shuffled_dixon_frames_reach_their_roles(desk):
    desk.rule("density")
    frames = scan("mr_dixon_water", "mr_dixon_fat", "mr_in_phase", SeriesInstanceUID=generate_uid())
    random.Random(1).shuffle(frames)
    desk.store(
        [*scan("ct_low", "ct_high", SeriesInstanceUID=generate_uid()), enhanced(frames), *scan("mr_stir")]
    )
    assert outcome(desk)[0] == "queued"
    assert used(desk) == dict.fromkeys(DENSITY_ROLES, 15)
    assert [line["role"] for line in desk.case()["series"] if not line["used"]] == [None]


def test_a_t2_under_a_t1_model_is_held_as_out_of_scope_until_a_t1_comes(desk):
    desk.rule()
    desk.store(scan("mr_t2"))
    assert outcome(desk)[0] == "held"
    assert "out of scope" in outcome(desk)[1]
    desk.store(scan("mr_t1"))
    assert outcome(desk)[0] == "queued"


def test_an_mr_that_fits_two_cts_holds_both_cases(desk):
    desk.rule("density")
    desk.store(scan(*DENSITY_ROLES))
    desk.store(scan("ct_low", "ct_high", FrameOfReferenceUID=generate_uid(), StudyDate="20260310"))
    assert [(case["state"], "also fits another CT" in case["reason"]) for case in desk.cases()] == [
        ("held", True)
    ] * 2


def test_an_undated_partner_is_not_assumed_to_be_in_the_window(desk):
    desk.rule(with_ct=True)
    desk.store([*scan("mr_t1"), *scan("ct", StudyDate="", StudyTime="")])
    assert "has no date" in outcome(desk)[1]


def test_with_ct_takes_a_twin_beam_pair_only_when_there_is_no_plain_ct(desk):
    desk.rule(with_ct=True)
    desk.store(scan("mr_t1", "ct_low", "ct_high"))
    assert set(used(desk)) == {"mr_t1", "ct_low", "ct_high"}
    desk.store(scan("ct"))
    assert set(used(desk)) == {"mr_t1", "ct"}


def test_a_rule_may_ask_for_the_scanners_own_maps(desk):
    desk.rule("density", scanner_maps=True)
    desk.store(scan("ct_low", "ct_high", *MR_ROLES))
    assert outcome(desk) == ("waiting", "Waiting for ct_electron_density, ct_monoenergetic.")
    desk.store([*scan("ct", SeriesDescription="RhoZ Rho"), *scan("ct", SeriesDescription="MonoE 80keV")])
    assert {"ct_electron_density", "ct_monoenergetic"} < set(used(desk))


def test_a_partner_that_never_comes_holds_the_case_and_raises_an_alert(desk, monkeypatch):
    desk.rule("density", wait_hours=2)
    desk.store(scan("ct_low", "ct_high"))
    later(monkeypatch, hours=2)
    desk.match()
    assert (outcome(desk)[0], desk.alerts()) == ("held", ["overdue"])


def test_a_named_fallback_runs_after_the_wait_and_says_so(desk, monkeypatch):
    desk.rule("density", wait_hours=2, fallback_model="light-de")
    desk.store(scan("ct_low", "ct_high"))
    assert outcome(desk)[0] == "waiting"
    later(monkeypatch, hours=2)
    desk.match()
    with desk.home.reading() as session:
        case = session.scalars(select(Case)).one()
        assert (case.state, case.model_name) == ("queued", "light-de")
        assert "the fallback light-de was used" in case.notes[0]


@pytest.mark.parametrize(
    ("condition", "fitting", "other"),
    [
        ("sender", "scan*", "CT?"),
        ("scanner", "tiny", "Large"),
        ("body_part", "Pelvis", "HEAD"),
        ("description", "T1_*", "[t]*"),
    ],
)
def test_a_condition_decides_whether_a_case_opens(desk, condition, fitting, other):
    desk.rule(**{condition: [other]})
    desk.store(scan("mr_t1"))
    assert desk.cases() == []
    assert f"does not fit {other}" in try_rule(desk.home, "rule")[0]["series"][0]["reason"]
    edit_rule(desk.home, "rule", {condition: [other, fitting]}, PHYSICIST)
    desk.match()
    assert outcome(desk)[0] == "queued"


def test_a_partner_description_settles_between_two_cts(desk):
    desk.rule(with_ct=True, partner_description=["*planning*"])
    desk.store([*scan("mr_t1", "ct"), *scan("ct", slices=16, SeriesDescription="Planning 2.0")])
    assert used(desk) == {"mr_t1": 15, "ct": 16}


def test_a_new_rule_does_not_set_off_old_scans_until_they_are_sent_again(desk, monkeypatch):
    with monkeypatch.context() as past:
        past.setattr("node.receive.storage.now", lambda: now() - timedelta(days=2))
        desk.store(old := scan("mr_t1"))
    desk.store(scan("mr_t1", FrameOfReferenceUID=generate_uid(), slices=16))
    desk.rule()
    desk.match()
    assert (len(desk.cases()), used(desk)) == (1, {"mr_t1": 16})
    desk.store(old)
    assert used(desk, 2) == {"mr_t1": 15}


def test_a_removed_rule_starts_nothing_more(desk):
    desk.rule(with_ct=True)
    desk.store(scan("mr_t1"))
    remove_rule(desk.home, "rule", PHYSICIST)
    desk.store([*scan("ct"), *scan("mr_t1", PatientID="P2")])
    assert outcome(desk)[0] == "held"
    assert "disabled or removed" in outcome(desk)[1]


def test_faulty_patterns_raise_an_alert_and_lose_nothing(desk):
    desk.rule()
    (patterns := desk.home.folder / "patterns.toml").write_text("not toml")
    desk.store(scan("mr_t1"))
    assert (desk.cases(), desk.alerts()) == ([], ["failed"])
    patterns.unlink()
    desk.match()
    assert outcome(desk)[0] == "queued"
