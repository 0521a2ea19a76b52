"""Storage commitment, fetching and STOW-RS, with Orthanc as the other side."""

import json
import logging
from base64 import b64encode
from itertools import count

import pytest
from pydicom import dcmread
from pydicom.uid import CTImageStorage, generate_uid
from sqlalchemy import select

from db.schema.images import Instance
from node.alerts import list_alerts
from node.cases.decisions import retry_case
from node.receive.refusals import RefusalError, Status
from node.receive.storage import Storage
from node.send.web import post_files
from node.settings import DicomSettings
from node.site.endpoints import WebEndpoint
from node.site.sources import add_source
from tests.conversion.export.outputs import export_every_kind, source
from tests.interop.peers import free_port
from tests.node.clinic import LOOPBACK, MR_ROLES, PHYSICIST, scan, send, unanswered_port, until


def connect(clinic, pacs, rhonode, *options):
    add_source(clinic.home, pacs.ae_title, LOOPBACK, PHYSICIST, commit_port=pacs.port)
    address = ("--ae-title", pacs.ae_title, "--host", LOOPBACK, "--port", pacs.port)
    rhonode("destination", "add", "pacs", "--kind", "pacs", *address, *options)


def stored_patients(clinic):
    with clinic.home.reading() as session:
        return set(session.scalars(select(Instance.patient_id)))


def test_orthanc_gets_a_commitment_only_for_what_is_whole_on_disk(clinic, pacs, rhonode):
    connect(clinic, pacs, rhonode)
    clinic.serve()
    pacs.register_node(clinic.port)
    images = scan("mr_t1", slices=5)
    clinic.send(images)
    whole, deleted, cut, misnamed, disputed = (image.SOPInstanceUID for image in images)
    with clinic.home.reading() as session:
        paths = dict(session.execute(select(Instance.sop_instance_uid, Instance.path)).all())
    (clinic.home.folder / paths[deleted]).unlink()
    (clinic.home.folder / paths[cut]).write_bytes(b"short")
    images[4].PixelData = bytes(reversed(images[4].PixelData[1:])) + b"\x07"
    assert send(clinic.port, images[4:])[0].Status == 0x0111
    unknown = generate_uid()
    asked = [[images[0].SOPClassUID, one] for one in (whole, deleted, cut, disputed, unknown)]
    request = {"DicomInstances": [*asked, [CTImageStorage, misnamed]]}
    path = pacs.call("POST", "/modalities/node/storage-commitment", json=request).json()["Path"]
    report = until(lambda: (found := pacs.get(path).json())["Status"] != "Pending" and found)
    assert [one["SOPInstanceUID"] for one in report["Success"]] == [whole]
    assert {one["SOPInstanceUID"]: one["FailureReason"] for one in report["Failures"]} == {
        deleted: 0x0112,
        unknown: 0x0112,
        cut: 0x0110,
        disputed: 0x0110,
        misnamed: 0x0119,
    }


@pytest.mark.parametrize("clinic", [{"delivery.commitment_wait_s": 0.1}], indirect=True, ids=[""])
def test_a_delivery_counts_only_once_orthanc_has_reported_its_commitment(clinic, pacs, rhonode, monkeypatch):
    monkeypatch.setattr("node.commitment.asking._LINGER_S", 0.1)
    connect(clinic, pacs, rhonode, "--commit")
    clinic.rule(send_to=["pacs"])
    clinic.serve()
    # Orthanc sends its reports to a port that nobody answers, until it is told the right one.
    pacs.register_node(clinic.enter_context(unanswered_port()))
    rhonode("destination", "echo", "pacs")
    clinic.send(scan("mr_t1"))
    assert "did not report on 3 requests" in clinic.await_state("failed")["reason"]
    sent = {dataset.SOPInstanceUID for dataset in pacs.datasets()}
    assert len(sent) == 15

    monkeypatch.setattr("node.commitment.asking._LINGER_S", 60)
    pacs.register_node(clinic.port)
    retry_case(clinic.home, 1, PHYSICIST)
    assert "Delivered and committed" in clinic.await_state("delivered")["reason"]
    assert {dataset.SOPInstanceUID for dataset in pacs.datasets()} == sent


def test_a_rule_fetches_the_missing_mr_and_nothing_else(clinic, pacs, rhonode):
    def study(*kinds, day, **attributes):
        dates = dict.fromkeys(("StudyDate", "SeriesDate", "AcquisitionDate", "ContentDate"), day)
        return scan(*kinds, StudyInstanceUID=generate_uid(), **{"PatientID": "AB*1"} | dates | attributes)

    pacs.upload(study(*MR_ROLES, day="20260301"))
    pacs.upload(study("mr_stir", day="20250301", slices=1))
    pacs.upload(study("mr_stir", day="20260301", slices=1, PatientID="ABX1"))
    pacs.upload(study("mr_stir", day="20260301", slices=1, PatientName="Another^Person"))
    pacs.upload(study("ct", day="20260301", slices=1))
    connect(clinic, pacs, rhonode)
    options = (
        "--product",
        "density",
        "--model",
        "light-density",
        "--send-to",
        "pacs",
        "--fetch-from",
        "pacs",
    )
    rhonode("rule", "add", "density", *options)
    clinic.serve()
    pacs.register_node(clinic.port)
    clinic.send(study("ct_low", "ct_high", day="20260310"))
    until(lambda: clinic.cases() and clinic.case()["state"] != "waiting")
    assert (clinic.instance_count(), stored_patients(clinic)) == (5 * 15, {"AB*1"})


@pytest.mark.parametrize("clinic", [{"fetch.every_s": 0.2}], indirect=True, ids=[""])
def test_a_waiting_case_says_when_fetching_fails_and_asks_again(clinic, pacs, rhonode):
    connect(clinic, pacs, rhonode)
    clinic.rule(send_to=["pacs"], with_ct=True, fetch_from="pacs")
    clinic.serve()
    pacs.register_node(clinic.port, AllowFind=False)
    clinic.send(scan("mr_t1"))
    assert "Fetching from pacs failed" in until(lambda: list_alerts(clinic.home))[0]["message"]
    pacs.upload(scan("ct", StudyInstanceUID=generate_uid()))
    pacs.register_node(clinic.port)
    clinic.await_state("delivered")


@pytest.mark.parametrize("clinic", [{"fetch.every_s": 2}], indirect=True, ids=[""])
def test_a_move_that_breaks_off_is_finished_though_the_case_no_longer_waits(
    clinic, pacs, rhonode, monkeypatch
):
    begin, numbers = Storage.begin, count(1)

    def refuse_the_last_slice_once(storage):
        if next(numbers) == 30:
            raise RefusalError(Status.OUT_OF_RESOURCES, "The disk is full.")
        return begin(storage)

    monkeypatch.setattr(Storage, "begin", refuse_the_last_slice_once)
    pacs.upload(scan("ct", StudyInstanceUID=generate_uid()))
    connect(clinic, pacs, rhonode)
    clinic.rule(send_to=["pacs"], with_ct=True, fetch_from="pacs")
    clinic.serve()
    pacs.register_node(clinic.port)
    clinic.send(scan("mr_t1"))
    clinic.await_state("delivered")
    assert (clinic.instance_count(), "destination" in clinic.alerts()) == (30, True)


@pytest.mark.filterwarnings("ignore:.*:UserWarning")
def test_fetch_takes_a_patient_id_as_text_and_needs_no_running_node(clinic, pacs, rhonode):
    def upload(patient_id, **attributes):
        attributes = {"StudyInstanceUID": generate_uid(), "SpecificCharacterSet": "ISO_IR 192"} | attributes
        pacs.upload(scan("mr_t1", slices=2, PatientID=patient_id, **attributes))

    def fetch(patient_id, *options, expect=0):
        return rhonode("fetch", "pacs", "--patient", patient_id, "--json", *options, expect=expect)

    shared_study, port = generate_uid(), free_port()
    with clinic.home.settings_file.open("a") as settings:
        settings.write(f"dicom.port = {port}\n")
    for patient_id in ("A1", "a1", "B1", "A*", "Ü1"):
        upload(patient_id)
    upload("TWO", PatientName="First^Person")
    upload("TWO", PatientName="Second^Person")
    upload("C1", StudyInstanceUID=shared_study)
    upload("C2", StudyInstanceUID=shared_study)
    connect(clinic, pacs, rhonode)
    pacs.register_node(port)
    for patient_id in ("*", "??", "A?", "A1\\B1", "", "C1"):
        fetch(patient_id, expect=2)
    fetch("A1", "--modality", "ct", expect=2)
    assert "two patients" in fetch("TWO", expect=2).err
    listed = json.loads(fetch("TWO", "--list").out)["series"]
    assert (len(listed), stored_patients(clinic)) == (2, set())

    (series,) = json.loads(fetch("A*").out)["series"]
    assert (series["images"], series["stored"], stored_patients(clinic)) == (2, 2, {"A*"})
    fetch("A1")
    fetch("Ü1")
    fetch("TWO", "--series", listed[0]["series_uid"])
    assert (stored_patients(clinic), clinic.instance_count()) == ({"A*", "A1", "Ü1", "TWO"}, 8)
    rhonode("source", "remove", pacs.ae_title)
    assert "rhonode source add" in fetch("B1", expect=2).err


def test_stow_delivers_and_its_password_shows_nowhere(clinic, pacs, rhonode, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    user, password = pacs.login
    (secret := tmp_path / "secret").write_text("wrong horse\n")
    login = ("--user", user, "--secret-file", secret)
    rhonode("destination", "add", "web", "--kind", "pacs", "--url", f"{pacs.url}/dicom-web/", *login)
    shown = rhonode("destination", "echo", "web", expect=2).err
    clinic.rule(send_to=["web"])
    clinic.serve()
    clinic.send(scan("mr_t1"))
    shown += clinic.await_state("failed")["reason"]
    assert shown.count("HTTP 401") == 2

    secret.write_text(f"{password}\r\n")
    rhonode("destination", "echo", "web")
    retry_case(clinic.home, 1, PHYSICIST)
    clinic.await_state("delivered")
    sent = {
        dcmread(path).SOPInstanceUID: dcmread(path) for path in clinic.home.deliveries_folder.rglob("*.dcm")
    }
    assert len(sent) == 15
    assert {dataset.SOPInstanceUID: dataset for dataset in pacs.datasets()} == sent
    shown += rhonode("destination", "list", "--json").out + rhonode("audit", "--json").out + caplog.text
    assert "horse" not in shown
    assert b64encode(f"{user}:{password}".encode()).decode() not in shown


def test_every_kind_of_exported_object_survives_stow(pacs, tmp_path):
    paths = export_every_kind(tmp_path, source(tmp_path, "ct"), source(tmp_path, "mr_t1"))
    user, password = pacs.login
    (secret := tmp_path / "secret").write_text(password)
    endpoint = WebEndpoint(url=f"{pacs.url}/dicom-web", user=user, secret_file=str(secret))
    assert list(post_files(DicomSettings(), endpoint, paths)) == [None, *[""] * len(paths)]
    sent = {dataset.SOPInstanceUID: dataset for dataset in map(dcmread, paths)}
    assert {dataset.SOPInstanceUID: dataset for dataset in pacs.datasets()} == sent
