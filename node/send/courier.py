"""One attempt at one delivery."""

import logging
import threading
import time
from contextlib import closing
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from db.moves import move_delivery
from db.schema.base import now
from db.schema.cases import Case, Delivery
from db.states import DeliveryState, Phase
from node.home import Home
from node.matching.matcher import IS_MATCHED
from node.records import AlertKind, raise_alert
from node.send.errors import PermanentError, TransientError
from node.send.store import store_files
from node.settings import DicomSettings
from node.site.destinations import DimseEndpoint

log = logging.getLogger(__name__)

# After a crash, at most this much sending is repeated, under the same UIDs.
_SAVE_EVERY_S = 0.5


class Courier:
    def __init__(self, home: Home, dicom: DicomSettings, delivery_id: int, stopping: threading.Event) -> None:
        self._home, self._dicom, self._id, self._stopping = home, dicom, delivery_id, stopping
        self._settings = home.settings.delivery
        with home.reading() as session:
            delivery = session.get_one(Delivery, delivery_id)
            self._endpoint = DimseEndpoint.model_validate(delivery.destination.endpoint)
            self._files = [home.folder / name for name in delivery.files]
            self._done, self._remarks = delivery.files_done, set(delivery.remarks)

    def attempt(self) -> None:
        try:
            self._send()
        except PermanentError as error:
            self._give_up(str(error))
        except TransientError as error:
            self._try_later(str(error))
        except Exception as error:
            log.exception("Delivery %d: an attempt failed.", self._id)
            self._try_later(f"Sending failed with {type(error).__name__}")

    def _send(self) -> None:
        # If the last file's answer came but the delivery could not be closed, that file goes again.
        self._done = min(self._done, len(self._files) - 1)
        remaining = self._files[self._done :]
        with closing(store_files(self._dicom, self._endpoint, remaining, self._stopping)) as outcomes:
            next(outcomes)
            if not self._begin():
                return
            saved_at = time.monotonic()
            for remark in outcomes:
                self._done += 1
                self._remarks |= {remark} if remark else set()
                finished = self._done == len(self._files)
                if finished or self._stopping.is_set() or time.monotonic() > saved_at + _SAVE_EVERY_S:
                    if not self._save_progress() and not finished:
                        return
                    saved_at = time.monotonic()

    def _begin(self) -> bool:
        """The last look before anything leaves: connecting takes time, in which the case may have changed."""
        with self._home.session() as session:
            delivery = session.get_one(Delivery, self._id)
            is_matched = session.scalar(select(Case.id).where(Case.id == delivery.result.case_id, IS_MATCHED))
            if not (is_matched and _is_wanted(delivery)):
                return False
            delivery.started_at = delivery.started_at or now()
            move_delivery(delivery, DeliveryState.SENDING, "Being sent.")
            return True

    def _save_progress(self) -> bool:
        """Whether to go on."""
        with self._home.session() as session:
            delivery = self._updated(session)
            if delivery.state is DeliveryState.SENDING and self._done == len(self._files):
                delivery.delivered_at = now()
                move_delivery(delivery, DeliveryState.DELIVERED, " ".join(["Delivered.", *delivery.remarks]))
                log.info("Case %d: delivered to %r.", delivery.result.case_id, delivery.destination.name)
                if delivery.remarks:
                    _alert(session, AlertKind.DESTINATION, delivery)
            return _is_wanted(delivery) and not self._stopping.is_set()

    def _give_up(self, cause: str) -> None:
        with self._home.session() as session:
            if (delivery := self._updated(session)).state is DeliveryState.SENDING:
                reason = f"{cause}. Mend that, then run `rhonode case retry {delivery.result.case_id}`."
                move_delivery(delivery, DeliveryState.FAILED, reason)
                _alert(session, AlertKind.FAILED, delivery)

    def _try_later(self, cause: str) -> None:
        with self._home.session() as session:
            if (delivery := self._updated(session)).state is not DeliveryState.SENDING:
                return
            wait_s = min(
                self._settings.first_retry_s * 2 ** min(delivery.attempts, 32), self._settings.max_retry_s
            )
            delivery.attempts, delivery.due_at = delivery.attempts + 1, now() + timedelta(seconds=wait_s)
            move_delivery(delivery, DeliveryState.SENDING, f"{cause}. Trying again in {wait_s:g} s.")
            log.warning(
                "Case %d: sending to %r failed, and will be tried again.",
                delivery.result.case_id,
                delivery.destination.name,
            )
            if delivery.attempts == self._settings.alert_after_attempts:
                _alert(session, AlertKind.DESTINATION, delivery)

    def _updated(self, session: Session) -> Delivery:
        delivery = session.get_one(Delivery, self._id)
        if self._done > delivery.files_done:
            delivery.attempts = 0
        delivery.files_done, delivery.remarks = self._done, sorted(self._remarks)
        return delivery


def _is_wanted(delivery: Delivery) -> bool:
    return delivery.state is DeliveryState.SENDING and delivery.result.case.phase is Phase.PROCESSED


def _alert(session: Session, kind: AlertKind, delivery: Delivery) -> None:
    raise_alert(session, kind, f"{delivery.destination.name}: {delivery.reason}", delivery.result.case)
