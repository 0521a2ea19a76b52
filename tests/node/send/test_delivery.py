"""Deliveries against scripted destinations."""

import threading

import numpy as np
import pytest
from pydicom import uid

from node.cases.decisions import reject_case, retry_case
from node.commissioning.models import approve_model
from node.send.errors import PermanentError
from node.send.store import store_files
from node.settings import DicomSettings
from node.site.destinations import edit_destination
from node.site.endpoints import DimseEndpoint
from tests.dicom_files import make_series, save
from tests.node.clinic import LOOPBACK, PHYSICIST, Peer, scan, unanswered_port, until


def start(clinic, *send_to):
    approve_model(clinic.home, "light-sct", PHYSICIST)
    clinic.rule(send_to=send_to)
    clinic.serve()
    clinic.send(scan("mr_t1"))


def deliveries(clinic):
    return {one["destination"]: one for result in clinic.case()["results"] for one in result["deliveries"]}


def store(peer, paths):
    endpoint = DimseEndpoint(ae_title="PEER", host=LOOPBACK, port=peer.port)
    return list(store_files(DicomSettings(), endpoint, paths, threading.Event()))[1:]


def test_a700_then_a_warning_then_silence_resumes_with_the_same_uids(open_clinic):
    clinic, silent, answer = open_clinic({"dicom.timeout_s": 3}), threading.Event(), threading.Event()

    def say_nothing(event):
        silent.set()
        answer.wait(60)
        return 0xA700

    pacs = clinic.peer("pacs", "pacs", script=[*[0] * 6, 0xA700, 0xB000, say_nothing])
    clinic.callback(answer.set)
    start(clinic, "pacs")
    assert silent.wait(60)
    assert clinic.case()["state"] == "sending"
    case = clinic.await_state("delivered")
    uids = list(dict.fromkeys(pacs.offered))
    assert pacs.offered == [*uids[:7], *uids[6:8], *uids[7:]]
    assert pacs.series_sizes() == [15]
    assert "B000" in case["reason"]


def test_a_destination_that_rejects_us_fails_alone_and_can_be_retried(clinic):
    tps, pacs = clinic.peer("tps"), clinic.peer("pacs", "pacs")
    tps.entity.require_calling_aet = ["ANOTHER"]
    start(clinic, "tps", "pacs")
    assert "Calling AE title not recognised" in clinic.await_state("failed")["reason"]
    assert (deliveries(clinic)["pacs"]["state"], len(pacs.stored), clinic.alerts()) == (
        "delivered",
        15,
        ["failed"],
    )

    tps.entity.require_calling_aet, tps.script = [], [0, 0, 0xC000]
    retry_case(clinic.home, 1, PHYSICIST)
    assert "C000" in clinic.await_state("failed")["reason"]
    retry_case(clinic.home, 1, PHYSICIST)
    clinic.await_state("delivered")
    assert (len(tps.offered), len(tps.stored), len(pacs.offered), clinic.alerts()) == (16, 15, 15, [])


def test_a_destination_that_is_down_is_tried_with_capped_backoff_and_raises_an_alert(open_clinic):
    clinic = open_clinic({"delivery.max_retry_s": 0.15, "delivery.alert_after_attempts": 4})
    clinic.destination("tps", port=clinic.enter_context(unanswered_port()))
    start(clinic, "tps")
    until(lambda: "destination" in clinic.alerts())
    assert clinic.case()["reason"].endswith("does not answer. Trying again in 0.15 s.")
    peer = Peer()
    clinic.callback(peer.entity.shutdown)
    edit_destination(clinic.home, "tps", {"port": peer.port}, PHYSICIST)
    clinic.await_state("delivered")
    assert len(peer.stored) == 15


def test_a_failed_delivery_is_written_again_once_its_destination_has_another_format(clinic):
    pacs = clinic.peer("pacs", "pacs", script=[0xA900])
    start(clinic, "pacs")
    clinic.await_state("failed")
    edit_destination(clinic.home, "pacs", {}, PHYSICIST, format="classic")
    retry_case(clinic.home, 1, PHYSICIST)
    clinic.await_state("delivered")
    assert (len(pacs.stored), pacs.offered[0] in pacs.stored) == (15, False)


def test_a_rejection_stops_a_delivery_that_is_under_way(clinic, monkeypatch):
    monkeypatch.setattr("node.send.courier._SAVE_EVERY_S", 0)
    tps = clinic.peer("tps", script=[0, 0, lambda event: reject_case(clinic.home, 1, PHYSICIST) or 0])
    start(clinic, "tps")
    clinic.await_state("rejected")
    until(lambda: not tps.entity.active_associations)
    assert len(tps.offered) == deliveries(clinic)["tps"]["files_done"] == 3


def test_values_arrive_intact_at_a_destination_that_takes_only_implicit_vr(clinic, tmp_path):
    voxels = np.random.default_rng(1).integers(-1000, 3000, (2, 800, 800), np.int16)
    series = make_series(voxels=voxels, PatientName="山田^太郎")
    peer = clinic.peer("tps", syntax=uid.ImplicitVRLittleEndian)
    peer.entity.maximum_pdu_size = 4097
    assert store(peer, save(series, tmp_path)) == ["", ""]
    received = [peer.stored[dataset.SOPInstanceUID] for dataset in series]
    np.testing.assert_array_equal([dataset.pixel_array for dataset in received], voxels)
    assert received[0].PatientName == "山田^太郎"


def test_explicit_vr_is_chosen_where_both_are_taken(clinic, tmp_path):
    peer = clinic.peer("tps", syntax=[uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
    store(peer, save(scan("ct", slices=1), tmp_path))
    assert [dataset.original_encoding for dataset in peer.stored.values()] == [(False, True)]


def test_a_registration_that_is_not_accepted_is_left_out_with_a_remark(clinic, tmp_path):
    paths = save(
        [*scan("ct", slices=1), *scan("ct", slices=1, SOPClassUID=uid.SpatialRegistrationStorage)], tmp_path
    )
    assert store(clinic.peer("tps"), paths) == [
        "",
        "It does not accept Spatial Registration Storage, which was left out.",
    ]


def test_nothing_is_sent_if_an_image_is_not_accepted(clinic, tmp_path):
    peer = clinic.peer("tps", classes=[uid.CTImageStorage])
    with pytest.raises(PermanentError, match="does not accept MR Image Storage"):
        store(peer, save(scan("ct", "mr_t1", slices=1), tmp_path))
    assert peer.offered == []
