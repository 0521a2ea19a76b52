"""Sources, destinations and rules through the command line."""

import json
import shutil

import pytest

from tests.dicom_files import save
from tests.node.clinic import LOOPBACK, scan

RULE = ("rule", "add", "limb", "--product", "sct", "--send-to", "tps")
ADDRESS = ("--ae-title", "PEER", "--host", LOOPBACK)


def listed(rhonode, subject):
    (records,) = json.loads(rhonode(subject, "list", "--json").out).values()
    return records


def test_a_source_is_added_once_and_removed(rhonode):
    for _ in range(2):
        rhonode("source", "add", "CT1", "--host", "LocalHost")
    assert listed(rhonode, "source") == [{"ae_title": "CT1", "host": "localhost", "commit_port": None}]
    rhonode("source", "remove", "CT1")
    assert rhonode("source", "list").out == "No sources.\n"


def test_a_destinations_format_follows_its_kind(rhonode):
    for name, *options in (("a", "tps"), ("b", "pacs"), ("c", "pacs", "--format", "classic")):
        rhonode("destination", "add", name, *ADDRESS, "--port", 104, "--kind", *options)
    assert [one["format"] for one in listed(rhonode, "destination")] == ["classic", "enhanced", "classic"]


def test_echo_tells_a_destination_that_answers_from_one_that_does_not(clinic, rhonode):
    clinic.peer("up")
    clinic.destination("down")
    assert rhonode("destination", "echo", "up").out == "up answers.\n"
    assert "does not answer" in rhonode("destination", "echo", "down", expect=2).err


def test_a_destination_that_a_rule_uses_stays_and_a_removed_one_keeps_its_kind(desk, rhonode):
    rhonode(*RULE)
    assert "limb" in rhonode("destination", "remove", "tps", expect=2).err
    rhonode("rule", "remove", "limb")
    rhonode("destination", "remove", "tps")
    assert listed(rhonode, "destination") == []
    assert (
        "was a tps"
        in rhonode("destination", "add", "tps", *ADDRESS, "--port", 1, "--kind", "pacs", expect=2).err
    )


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (("source", "add", "A" * 17, "--host", LOOPBACK), "1 to 16 ASCII"),
        (("source", "add", "CT1", "--host", "127.0.0.1:104"), "127.0.0.1:104"),
        (("source", "add", "CT1", "--host", "127.0.0"), "127.0.0"),
        (("source", "add", "CT1", "--host", "0.0.0.0"), "No sender has"),
        (("status", "--home", "~.rhonode"), "Give another --home"),
        (("destination", "add", "new", "--folder", "~.share", "--kind", "tps"), "no such user"),
        (("source", "remove", "NOBODY"), "no source 'NOBODY'"),
        (("destination", "add", "tps", *ADDRESS, "--port", 1, "--kind", "tps"), "already a destination"),
        (("destination", "add", "new", *ADDRESS, "--port", 70000, "--kind", "tps"), "port = 70000"),
        ((*RULE, "--send-to", "nowhere"), "no destination named 'nowhere'"),
        ((*RULE, "--model", "unknown"), "no model named 'unknown'"),
        ((*RULE, "--model", "light-de"), "makes density, not sct"),
        ((*RULE, "--calibration", "unknown"), "no calibration named 'unknown'"),
        ((*RULE, "--product", "density", "--calibration", "reference-120kvp"), "is an HU curve"),
        ((*RULE, "--window-days", "nan"), "window_days = nan"),
        (("rule", "add", "d", "--product", "density", "--send-to", "tps", "--with-ct"), "for sCT rules"),
        (("rule", "disable", "unknown"), "no rule named 'unknown'"),
        (("rule", "import", "absent.toml"), "absent.toml"),
    ],
)
def test_bad_input_is_refused_by_name(desk, rhonode, command, message):
    assert message in rhonode(*command, expect=2).err
    assert listed(rhonode, "rule") == []


def test_editing_a_rule_changes_only_what_is_given_and_is_audited(desk, rhonode):
    rhonode(*RULE, "--with-ct", "--body-part", "LEG", "--body-part", "ARM", "--priority", 3)
    (before,) = listed(rhonode, "rule")
    assert (before["model"], before["window_days"], before["body_part"]) == ("t1-limb", 30, ["LEG", "ARM"])
    rhonode("rule", "edit", "limb", "--no-with-ct", "--body-part", "", "--priority", 0)
    rhonode("rule", "disable", "limb")
    assert listed(rhonode, "rule") == [
        before | {"with_ct": False, "body_part": [], "priority": 0, "enabled": False}
    ]
    entries = json.loads(rhonode("audit", "--json").out)["entries"]
    assert [entry["action"] for entry in entries if entry["subject"] == "rule limb"] == [
        "edit",
        "edit",
        "add",
    ]


def test_a_rule_whose_model_has_gone_can_be_disabled_but_not_enabled(desk, rhonode):
    rhonode(*RULE, "--model", "light-sct")
    shutil.rmtree(desk.home.models_folder / "light-sct")
    rhonode("rule", "disable", "limb")
    assert "no model named" in rhonode("rule", "enable", "limb", expect=2).err


def test_rules_survive_export_and_import(desk, rhonode, tmp_path):
    rhonode(*RULE, "--description", 'T1 "ö" \\ 𠮷*')
    before, file = listed(rhonode, "rule"), tmp_path / "rules.toml"
    rhonode("rule", "export", file)
    rhonode("rule", "export", file, expect=2)
    rhonode("rule", "edit", "limb", "--priority", 9)
    assert "--replace" in rhonode("rule", "import", file, expect=2).err
    rhonode("rule", "import", file, "--replace")
    assert listed(rhonode, "rule") == before


def test_an_import_with_one_faulty_rule_adds_none(desk, rhonode, tmp_path):
    rules = (
        f'[[rule]]\nname = "{name}"\nproduct = "sct"\nsend_to = "{name}"\n' for name in ("tps", "absent")
    )
    (tmp_path / "rules.toml").write_text("".join(rules))
    assert "no destination named 'absent'" in rhonode("rule", "import", tmp_path / "rules.toml", expect=2).err
    assert listed(rhonode, "rule") == []


def test_a_rule_can_be_tried_on_files_without_storing_them(desk, rhonode, tmp_path):
    rhonode(*RULE, "--with-ct")
    save([*scan("mr_t1"), *scan("ct", StudyDate="20250101")], tmp_path / "scans")
    printed = rhonode("rule", "test", "limb", tmp_path / "scans").out
    assert "waiting" in printed
    assert "424.0 days apart, and the rule allows 30" in printed
    assert (desk.instance_count(), desk.cases()) == (0, [])
