"""Asks a destination to commit to a delivery, which counts as delivered only once it has.

The question is stored, so its answer may come hours later, on another association or after a restart.
"""

import queue
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from pynetdicom import build_context, evt
from pynetdicom.events import Event
from sqlalchemy import select
from sqlalchemy.orm import Session

from conversion.export.files import item, new_uid
from db.moves import move_delivery
from db.schema.base import now
from db.schema.cases import Delivery
from db.states import DeliveryState
from node.commitment.terms import COMMITMENT_INSTANCE, REQUEST_ACTION, Answer
from node.home import Home
from node.network.transport import COMMITMENT, UNCOMPRESSED
from node.send.errors import TransientError
from node.send.files import OutgoingFile, describe_file, remark_on
from node.send.link import Link, connect
from node.send.outcomes import mark_delivered, mark_failed, start_afresh
from node.settings import DicomSettings
from node.site.endpoints import DimseEndpoint

MAX_REQUESTS = 3
# Some archives report on the association that asked, if it is still open.
_LINGER_S = 5.0
_LOOK_UP_EVERY_S = 0.1


def ask_for_commitment(
    home: Home, settings: DicomSettings, endpoint: DimseEndpoint, delivery_id: int, stopping: threading.Event
) -> None:
    with home.reading() as session:
        delivery = session.get_one(Delivery, delivery_id)
        files, unanswered = _sent_files(home, delivery), len(delivery.transactions)
    if unanswered >= MAX_REQUESTS:
        with home.session() as session:
            cause = (
                f"It did not report on {unanswered} requests for storage commitment. It must know this "
                "node's address, and be registered with `rhonode source add`"
            )
            _fail(session, session.get_one(Delivery, delivery_id), cause)
        return
    with connect(settings, endpoint, [build_context(COMMITMENT, list(UNCOMPRESSED))], stopping) as link:
        reporters: queue.SimpleQueue[threading.Thread] = queue.SimpleQueue()

        def take_here(event: Event) -> tuple[int, None]:
            reporters.put(threading.current_thread())
            return take_report(event, home)

        link.association.bind(evt.EVT_N_EVENT_REPORT, take_here)
        transaction = new_uid()
        _request(home, link, delivery_id, transaction, files)
        deadline = time.monotonic() + _LINGER_S
        while (
            time.monotonic() < deadline and link.association.is_established and _is_awaited(home, transaction)
        ):
            if stopping.wait(_LOOK_UP_EVERY_S):
                break
        # Each report is answered by a thread of its own, which must finish before the release.
        with suppress(queue.Empty):
            reporters.get_nowait().join()


def take_report(event: Event, home: Home) -> tuple[int, None]:
    """The handler of N-EVENT-REPORT. Only the destination that was asked knows a transaction's UID."""
    report = event.event_information
    transaction = str(report.get("TransactionUID"))
    with home.reading() as session:
        if (delivery := _awaiting(session, transaction)) is None:
            # An answer to an earlier request has settled it, or the delivery has been called off.
            return Answer.SUCCESS, None
        files = _sent_files(home, delivery)
    committed = {one.get("ReferencedSOPInstanceUID") for one in report.get("ReferencedSOPSequence", ())}
    reasons = {
        one.get("ReferencedSOPInstanceUID"): f" ({one.get('FailureReason') or 0:04X})"
        for one in report.get("FailedSOPSequence", ())
    }
    missing = [uid for file in files if (uid := file.instance_uid) in reasons or uid not in committed]
    with home.session() as session:
        if delivery := _awaiting(session, transaction):
            if missing:
                cause = (
                    f"It did not commit to {len(missing)} of {len(files)} files{reasons.get(missing[0], '')}"
                )
                _fail(session, delivery, cause)
            else:
                mark_delivered(session, delivery, "Delivered and committed.")
    return Answer.SUCCESS, None


def _request(
    home: Home, link: Link, delivery_id: int, transaction: str, files: Sequence[OutgoingFile]
) -> None:
    references = [
        item(ReferencedSOPClassUID=file.sop_class_uid, ReferencedSOPInstanceUID=file.instance_uid)
        for file in files
    ]
    # The report may overtake the answer to the request.
    with home.session() as session:
        delivery = session.get_one(Delivery, delivery_id)
        if delivery.state is not DeliveryState.SENDING:
            return
        delivery.transactions = [*delivery.transactions, transaction]
        delivery.due_at = now() + timedelta(seconds=home.settings.delivery.commitment_wait_s)
        move_delivery(delivery, DeliveryState.SENDING, "Sent. Waiting for storage commitment.")
    request = item(TransactionUID=transaction, ReferencedSOPSequence=references)
    answer, _ = link.association.send_n_action(request, REQUEST_ACTION, COMMITMENT, COMMITMENT_INSTANCE)
    if "Status" not in answer:
        raise TransientError("It did not answer the request for storage commitment")
    try:
        remark_on(answer.Status, "to the request for storage commitment")
    except TransientError:
        # A destination that is busy owes no report, and may be asked again without end.
        with home.session() as session:
            delivery = session.get_one(Delivery, delivery_id)
            delivery.transactions = [one for one in delivery.transactions if one != transaction]
        raise


def _sent_files(home: Home, delivery: Delivery) -> list[OutgoingFile]:
    files = (describe_file(home.folder / name) for name in delivery.files)
    return [file for file in files if file.left_out_remark not in delivery.remarks]


def _awaiting(session: Session, transaction: str) -> Delivery | None:
    sending = session.scalars(select(Delivery).where(Delivery.state == DeliveryState.SENDING)).all()
    return next((one for one in sending if transaction in one.transactions), None)


def _is_awaited(home: Home, transaction: str) -> bool:
    with home.reading() as session:
        return _awaiting(session, transaction) is not None


def _fail(session: Session, delivery: Delivery, cause: str) -> None:
    if delivery.state is DeliveryState.SENDING:
        start_afresh(delivery)
        mark_failed(session, delivery, cause)
