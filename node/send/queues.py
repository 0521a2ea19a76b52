"""One queue for each destination, so that a slow one delays no other."""

import logging
import threading
from datetime import timedelta

from sqlalchemy import bindparam, or_, select

from db.schema.base import now
from db.schema.cases import Case, Delivery, StoredResult
from db.schema.site import Destination
from db.states import DeliveryState, Phase
from node.home import Home
from node.matching.matcher import IS_MATCHED
from node.send.courier import Courier
from node.settings import DicomSettings
from node.terms import DestinationKind

log = logging.getLogger(__name__)

_DUE = (
    select(Delivery.id, Delivery.destination_id)
    .join(Delivery.destination)
    .join(Delivery.result)
    .join(StoredResult.case)
    .where(Delivery.state == DeliveryState.SENDING, Delivery.due_at <= bindparam("now"))
    .where(Case.phase == Phase.PROCESSED, IS_MATCHED)
    # Missing end slices leave no gap. A planning system waits until they have had time to come.
    .where(or_(Destination.kind != DestinationKind.TPS, StoredResult.last_slice_at <= bindparam("settled")))
    .order_by(Case.priority.desc(), Delivery.due_at)
)


class Queues:
    def __init__(self, home: Home, dicom: DicomSettings, stopping: threading.Event) -> None:
        self._home, self._dicom, self._stopping = home, dicom, stopping
        self._settle = timedelta(seconds=home.settings.delivery.settle_s)
        self._threads: dict[int, threading.Thread] = {}

    def step(self) -> bool:
        """Start the next delivery of each destination that is idle."""
        self._threads = {key: thread for key, thread in self._threads.items() if thread.is_alive()}
        due = self._home.database.rows(_DUE, now=now(), settled=now() - self._settle)
        for delivery_id, destination_id in due:
            if destination_id not in self._threads:
                thread = threading.Thread(target=self._attempt, args=(delivery_id,), name="courier")
                self._threads[destination_id] = thread
                thread.start()
        return False

    def join(self) -> None:
        for thread in self._threads.values():
            thread.join()

    def _attempt(self, delivery_id: int) -> None:
        try:
            Courier(self._home, self._dicom, delivery_id, self._stopping).attempt()
        except Exception:
            log.exception("Delivery %d: the attempt could not be recorded.", delivery_id)
            self._stopping.wait(self._home.settings.delivery.first_retry_s)
