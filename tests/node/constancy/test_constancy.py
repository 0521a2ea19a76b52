"""Simulated phantom scans under a QA rule."""

import json

import pytest
from pydicom import dcmread

from conversion.terms import Role
from conversion.volume import Volume
from models.simulation.phantom import scan_phantom
from models.simulation.scanner import write_phantom, write_scans
from node.alerts import list_alerts
from node.constancy.trend import list_constancy
from node.demo.site import calibrate
from tests.node.clinic import scan, until


def measured(clinic, count):
    def trend():
        scans = list_constancy(clinic.home)
        return [one["state"] != "queued" for one in scans] == [True] * count and scans

    return until(trend)


def test_drift_and_new_software_raise_alerts_and_no_phantom_becomes_a_case(desk, rhonode, tmp_path):
    calibrate(desk.home, write_phantom(tmp_path / "calibration"))
    desk.rule("density", model="light-de", min_extent_mm=0)
    rhonode("qa", "add", "daily", "--patient-id", "qa-*")
    steady, last_slices = scan_phantom(), []
    high = steady[Role.CT_HIGH]
    drifted = steady | {Role.CT_HIGH: Volume(high.voxels + 15, high.grid)}
    for day, (volumes, software) in enumerate(((steady, "1"), (drifted, "1"), (steady, "2")), start=1):
        paths = write_scans(volumes, tmp_path / f"day-{day}", patient_id="QA-1")
        datasets = [dcmread(path) for series in paths.values() for path in series]
        for dataset in datasets:
            dataset.SoftwareVersions, dataset.AcquisitionDate = software, f"2026030{day}"
        desk.store(datasets[:-1])
        last_slices.append(datasets[-1])
    desk.serve()
    assert {one["drift_percent"] for one in measured(desk, 3)} == {None}
    desk.store(last_slices)
    until(lambda: all(one["inserts"] for one in measured(desk, 3)))

    updated, drift, first = json.loads(rhonode("qa", "trend", "--json").out)["scans"]
    assert [one["state"] for one in (first, drift, updated)] == ["passed", "failed", "failed"]
    assert abs(first["drift_percent"]) < 0.1 < 1 < drift["drift_percent"]
    assert (first["scanned_at"][:10], len(first["inserts"])) == ("2026-03-01", 8)
    software_alert, drift_alert = (alert["message"] for alert in list_alerts(desk.home))
    assert "has drifted +" in drift_alert
    assert "software is '2', and was '1'" in software_alert
    assert "failed" in rhonode("qa", "trend").out

    rhonode("qa", "remove", "daily")
    assert (desk.cases(), len(list_constancy(desk.home))) == ([], 3)


def test_a_patient_under_a_phantoms_id_raises_an_alert_and_goes_on_once_the_rule_is_removed(desk, rhonode):
    desk.rule()
    desk.store(scan("mr_t1", PatientID="QA-1"))
    rhonode("qa", "add", "daily", "--patient-id", "QA-*")
    assert "scan of a phantom" in desk.await_state("held")["reason"]
    with desk.serving():
        (unmeasured,) = measured(desk, 1)
    assert "No volume has the role ct_low" in unmeasured["problems"][0]
    assert ("constancy" in desk.alerts(), desk.case()["results"]) == (True, [])
    rhonode("qa", "remove", "daily")
    assert (desk.case()["state"], list_constancy(desk.home)) == ("queued", [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--patient-id", "*"], "would take patients for phantoms"),
        (["--patient-id", "QA", "--limit-percent", "0"], "limit_percent = 0"),
        (["--patient-id", "QA", "--calibration", "reference-120kvp"], "not a dual-energy calibration"),
    ],
)
def test_a_faulty_qa_rule_is_refused(rhonode, options, message):
    assert message in rhonode("qa", "add", "daily", *options, expect=2).err
    assert json.loads(rhonode("qa", "list", "--json").out) == {"rules": []}
