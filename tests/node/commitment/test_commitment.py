"""Storage commitment against scripted peers, for what Orthanc cannot be made to do."""

import queue
import threading
from functools import partial

from pynetdicom import build_context, build_role, evt

from conversion.export.files import item, new_uid
from node.cases.decisions import retry_case
from node.commitment.terms import COMMITMENT_INSTANCE
from node.network.transport import COMMITMENT
from node.site.destinations import edit_destination
from node.site.sources import add_source
from tests.node.clinic import LOOPBACK, PHYSICIST, as_scanner, scan, unanswered_port, until


def committing_peer(clinic):
    """A destination that takes requests, and the queue of those with their associations."""
    peer, requests = clinic.peer("pacs", "pacs"), queue.SimpleQueue()

    def take(event):
        request, answered = event.action_information, threading.Event()
        event.assoc.bind(evt.EVT_PDU_SENT, lambda _: answered.set())
        requests.put((event.assoc, request, answered))
        return 0, None

    (server,) = peer.entity._servers
    server.contexts = [*server.contexts, build_context(COMMITMENT)]
    server.bind(evt.EVT_N_ACTION, take)
    edit_destination(clinic.home, "pacs", {"commit": True}, PHYSICIST)
    clinic.rule(send_to=["pacs"])

    def next_request():
        association, request, answered = requests.get(timeout=60)
        assert answered.wait(60)
        return association, request

    return peer, next_request


def report(association, request, **changes):
    content = item(
        **{"TransactionUID": request.TransactionUID, "ReferencedSOPSequence": request.ReferencedSOPSequence}
        | changes
    )
    association.send_n_event_report(content, 1, COMMITMENT, COMMITMENT_INSTANCE)


def ask(association, images, *, action=1):
    references = [
        item(ReferencedSOPClassUID=one.SOPClassUID, ReferencedSOPInstanceUID=one.SOPInstanceUID)
        for one in images
    ]
    request = item(TransactionUID=new_uid(), ReferencedSOPSequence=references)
    return association.send_n_action(request, action, COMMITMENT, COMMITMENT_INSTANCE)[0].get("Status")


def test_a_report_that_fails_or_omits_a_file_fails_the_delivery(clinic, monkeypatch):
    monkeypatch.setattr("node.commitment.asking._LINGER_S", 60)
    peer, next_request = committing_peer(clinic)
    clinic.serve()
    clinic.send(scan("mr_t1"))
    association, request = next_request()
    failure = item(ReferencedSOPInstanceUID=peer.offered[0], FailureReason=0x0213)
    report(association, request, FailedSOPSequence=[failure])
    assert "1 of 15 files (0213)" in clinic.await_state("failed")["reason"]

    retry_case(clinic.home, 1, PHYSICIST)
    association, request = next_request()
    report(association, request, ReferencedSOPSequence=list(request.ReferencedSOPSequence)[2:])
    assert "2 of 15 files" in clinic.await_state("failed")["reason"]

    retry_case(clinic.home, 1, PHYSICIST)
    report(*next_request())
    clinic.await_state("delivered")
    assert peer.offered == peer.offered[:15] * 3


def test_a_report_counts_after_a_restart_but_only_for_its_own_transaction(clinic):
    peer, next_request = committing_peer(clinic)
    with clinic.serving():
        clinic.send(scan("mr_t1"))
        _, request = next_request()
    clinic.serve()
    call = partial(
        peer.entity.associate,
        LOOPBACK,
        clinic.port,
        [build_context(COMMITMENT)],
        "RHONODE",
        ext_neg=[build_role(COMMITMENT, scp_role=True)],
    )
    assert call().is_rejected
    add_source(clinic.home, "PEER", LOOPBACK, PHYSICIST)
    association = call()
    report(association, request, TransactionUID=new_uid())
    assert clinic.case()["state"] == "sending"
    report(association, request)
    association.release()
    assert (clinic.case()["state"], len(peer.offered)) == ("delivered", 15)


def test_a_destination_without_commitment_is_never_counted_as_delivered(clinic, rhonode):
    clinic.peer("pacs", "pacs")
    rhonode("destination", "edit", "pacs", "--commit")
    assert "Storage Commitment" in rhonode("destination", "echo", "pacs", expect=2).err
    clinic.rule(send_to=["pacs"])
    clinic.serve()
    clinic.send(scan("mr_t1"))
    assert "Storage Commitment" in clinic.await_state("failed")["reason"]


def test_a_sender_without_a_port_gets_its_report_on_its_own_association(clinic):
    clinic.serve()
    images, reports = scan("mr_t1", slices=3), queue.SimpleQueue()
    clinic.send(images[:2])
    association = as_scanner(clinic.port, [build_context(COMMITMENT)])
    association.bind(
        evt.EVT_N_EVENT_REPORT,
        lambda event: (
            reports.put((threading.current_thread(), event.event_type, event.event_information)) or (0, None)
        ),
    )
    assert (ask(association, images, action=2), ask(association, [])) == (0x0123, 0x0115)
    assert ask(association, images) == 0
    answering, event_type, content = reports.get(timeout=60)
    answering.join()
    association.release()
    assert (event_type, len(content.ReferencedSOPSequence), association.is_released) == (2, 2, True)
    assert [one.ReferencedSOPInstanceUID for one in content.FailedSOPSequence] == [images[2].SOPInstanceUID]


def test_an_undeliverable_report_raises_an_alert_and_an_oversized_request_aborts(open_clinic, monkeypatch):
    clinic = open_clinic({"delivery.first_retry_s": 0.001})
    add_source(
        clinic.home, "SCANNER", LOOPBACK, PHYSICIST, commit_port=clinic.enter_context(unanswered_port())
    )
    clinic.serve()
    association = as_scanner(clinic.port, [build_context(COMMITMENT)])
    assert ask(association, scan("mr_t1", slices=1)) == 0
    assert until(clinic.alerts) == ["destination"]
    monkeypatch.setattr("node.network.messages.MAX_MESSAGE_BYTES", 1000)
    assert ask(association, scan("mr_t1")) is None
    assert until(lambda: association.is_aborted)
