"""Tells senders which of their objects are safely stored."""

import json
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

from pydicom import Dataset
from pydicom.uid import UID
from pynetdicom import build_context, build_role
from pynetdicom.dimse_primitives import N_EVENT_REPORT
from pynetdicom.dsutils import encode
from pynetdicom.events import Event
from sqlalchemy import select
from sqlalchemy.orm import Session

from conversion.errors import InputError
from conversion.export.files import item
from db.schema.images import Instance, QuarantinedInstance
from node.alerts import AlertKind, raise_alert
from node.commitment.terms import (
    ALL_COMMITTED,
    COMMITMENT_INSTANCE,
    REQUEST_ACTION,
    SOME_FAILED,
    Answer,
    Failure,
)
from node.home import Home
from node.network.messages import messages_of
from node.network.transport import COMMITMENT, UNCOMPRESSED, uses_tls
from node.send.errors import PermanentError, TransientError
from node.send.link import connect
from node.settings import DicomSettings
from node.site.endpoints import DimseEndpoint
from node.site.sources import find_source

log = logging.getLogger(__name__)

_CALLERS = 4
_ATTEMPTS = 5


class Committer:
    """A report that a stop cuts short is not kept. Its sender has been promised nothing, and asks again."""

    def __init__(self, home: Home, settings: DicomSettings) -> None:
        self._home, self._settings = home, settings
        self._stopping = threading.Event()
        self._callers = ThreadPoolExecutor(_CALLERS, "commitment")

    def close(self) -> None:
        self._stopping.set()
        self._callers.shutdown(cancel_futures=True)

    def take_request(self, event: Event) -> tuple[int, None]:
        """The handler of N-ACTION."""
        if event.action_type != REQUEST_ACTION:
            return Answer.NO_SUCH_ACTION, None
        request, sender = event.action_information, event.assoc.requestor
        if not (request.get("TransactionUID") and request.get("ReferencedSOPSequence")):
            return Answer.INVALID_ARGUMENT, None
        source = find_source(self._home, sender.ae_title, sender.address)
        if source and source.commit_port:
            endpoint = DimseEndpoint(
                ae_title=source.ae_title, host=source.host, port=source.commit_port, tls=uses_tls(event.assoc)
            )
            messages_of(event.assoc).after_answer = lambda: self._callers.submit(
                self._call, endpoint, request
            )
        else:
            message = _report_message(report_on(self._home, request), event.context.transfer_syntax)
            messages = messages_of(event.assoc)
            messages.after_answer = lambda: messages.send_msg(message, event.context.context_id)
        return Answer.SUCCESS, None

    def _call(self, endpoint: DimseEndpoint, request: Dataset) -> None:
        try:
            for attempt in range(_ATTEMPTS):
                try:
                    self._report(endpoint, request)
                    return
                except (TransientError, PermanentError, InputError) as error:
                    cause = str(error).rstrip(".")
                if self._stopping.wait(self._home.settings.delivery.first_retry_s * 2**attempt):
                    return
            with self._home.session() as session:
                message = f"A storage commitment could not be reported: {cause}. Check the source's port."
                raise_alert(session, AlertKind.DESTINATION, message)
        except Exception:
            log.exception("A storage commitment could not be reported to %r.", endpoint.ae_title)

    def _report(self, endpoint: DimseEndpoint, request: Dataset) -> None:
        report = report_on(self._home, request)
        contexts, roles = (
            [build_context(COMMITMENT, list(UNCOMPRESSED))],
            [build_role(COMMITMENT, scp_role=True)],
        )
        with connect(self._settings, endpoint, contexts, self._stopping, roles=roles) as link:
            answer, _ = link.association.send_n_event_report(
                report, _event_type(report), COMMITMENT, COMMITMENT_INSTANCE
            )
            if answer.get("Status") != Answer.SUCCESS:
                raise TransientError(f"{endpoint} did not take the report")


def report_on(home: Home, request: Dataset) -> Dataset:
    committed, failed = [], []
    with home.reading() as session:
        for asked in request.ReferencedSOPSequence:
            class_uid, instance_uid = (
                asked.get("ReferencedSOPClassUID"),
                asked.get("ReferencedSOPInstanceUID"),
            )
            answer = item(ReferencedSOPClassUID=class_uid, ReferencedSOPInstanceUID=instance_uid)
            if failure := _failure(home, session, str(class_uid), str(instance_uid)):
                answer.FailureReason = int(failure)
                failed.append(answer)
            else:
                committed.append(answer)
    lists = {"ReferencedSOPSequence": committed, "FailedSOPSequence": failed}
    return item(TransactionUID=request.TransactionUID, **{key: one for key, one in lists.items() if one})


def _failure(home: Home, session: Session, class_uid: str, instance_uid: str) -> Failure | None:
    """A row is written only once its file is on disk. The file may have suffered since."""
    instance = session.scalar(select(Instance).filter_by(sop_instance_uid=instance_uid))
    if instance is None:
        return Failure.NO_SUCH_INSTANCE
    if json.loads(instance.header_json)["sop_class_uid"] != class_uid:
        return Failure.CLASS_CONFLICT
    # With two contents under one UID, the sender may mean the one that was refused.
    if session.scalar(select(QuarantinedInstance.id).filter_by(sop_instance_uid=instance_uid).limit(1)):
        return Failure.PROCESSING_FAILURE
    try:
        size_bytes = (home.folder / instance.path).stat().st_size
    except OSError:
        return Failure.NO_SUCH_INSTANCE
    return None if size_bytes == instance.size_bytes else Failure.PROCESSING_FAILURE


def _event_type(report: Dataset) -> int:
    return SOME_FAILED if "FailedSOPSequence" in report else ALL_COMMITTED


def _report_message(report: Dataset, syntax: UID) -> N_EVENT_REPORT:
    """pynetdicom's own call would wait for the answer, and so not notice a sender that releases instead."""
    message = N_EVENT_REPORT()
    message.MessageID, message.EventTypeID = 1, _event_type(report)
    message.AffectedSOPClassUID, message.AffectedSOPInstanceUID = UID(COMMITMENT), UID(COMMITMENT_INSTANCE)
    message.EventInformation = BytesIO(encode(report, syntax.is_implicit_VR, True) or b"")
    return message
