"""One attempt at one delivery."""

import logging
import threading
import time
from collections.abc import Generator
from contextlib import closing
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from conversion.errors import InputError
from db.moves import move_delivery
from db.schema.base import now
from db.schema.cases import Case, Delivery
from db.states import DeliveryState, Phase
from node.alerts import AlertKind
from node.commitment.asking import ask_for_commitment
from node.home import Home
from node.matching.matcher import IS_MATCHED
from node.send.errors import PermanentError, TransientError
from node.send.folder import copy_files
from node.send.outcomes import alert_about, mark_delivered, mark_failed
from node.send.store import store_files
from node.settings import DicomSettings
from node.site.endpoints import DimseEndpoint, FolderEndpoint, WebEndpoint, parse_endpoint

log = logging.getLogger(__name__)

# After a crash, at most this much sending is repeated, under the same UIDs.
_SAVE_EVERY_S = 0.5


class Courier:
    def __init__(self, home: Home, dicom: DicomSettings, delivery_id: int, stopping: threading.Event) -> None:
        self._home, self._dicom, self._id, self._stopping = home, dicom, delivery_id, stopping
        self._settings = home.settings.delivery
        with home.reading() as session:
            delivery = session.get_one(Delivery, delivery_id)
            self._endpoint = parse_endpoint(delivery.destination.endpoint)
            self._label = f"case-{delivery.result.case_id}-v{delivery.result.version}"
            self._files = [home.folder / name for name in delivery.files]
            self._done, self._remarks = delivery.files_done, set(delivery.remarks)
        self._commits = isinstance(self._endpoint, DimseEndpoint) and self._endpoint.commit

    def attempt(self) -> None:
        try:
            if not (self._commits and self._done == len(self._files)):
                self._send()
            if isinstance(self._endpoint, DimseEndpoint) and self._commits and self._awaits_commitment():
                ask_for_commitment(self._home, self._dicom, self._endpoint, self._id, self._stopping)
        except PermanentError as error:
            self._give_up(str(error))
        except (TransientError, InputError) as error:
            # A file of certificates or credentials is read again at the next attempt.
            self._try_later(str(error).rstrip("."))
        except Exception as error:
            log.exception("Delivery %d: an attempt failed.", self._id)
            self._try_later(f"Sending failed with {type(error).__name__}")

    def _send(self) -> None:
        with closing(self._transfer()) as outcomes:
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

    def _transfer(self) -> Generator[str | None, None, None]:
        # If the last file's answer came but the delivery could not be closed, that file goes again.
        self._done = min(self._done, len(self._files) - 1)
        match self._endpoint:
            case DimseEndpoint():
                return store_files(self._dicom, self._endpoint, self._files[self._done :], self._stopping)
            case WebEndpoint():
                # Imported here, since it takes time and memory that most sites need not spend.
                from node.send.web import post_files

                return post_files(self._dicom, self._endpoint, self._files[self._done :])
            case FolderEndpoint():
                self._done = 0
                return copy_files(self._endpoint, self._files, label=self._label)

    def _awaits_commitment(self) -> bool:
        with self._home.reading() as session:
            delivery = session.get_one(Delivery, self._id)
            return self._is_sent(delivery) and not self._stopping.is_set()

    def _is_sent(self, delivery: Delivery) -> bool:
        return self._is_current(delivery) and delivery.files_done == len(self._files)

    def _is_current(self, delivery: Delivery) -> bool:
        return delivery.state is DeliveryState.SENDING and self._has_address(delivery)

    def _has_address(self, delivery: Delivery) -> bool:
        return parse_endpoint(delivery.destination.endpoint) == self._endpoint

    def _is_wanted(self, delivery: Delivery) -> bool:
        return self._is_current(delivery) and delivery.result.case.phase is Phase.PROCESSED

    def _begin(self) -> bool:
        """The last look before anything leaves: connecting takes time, in which the case may have changed."""
        with self._home.session() as session:
            delivery = session.get_one(Delivery, self._id)
            is_matched = session.scalar(select(Case.id).where(Case.id == delivery.result.case_id, IS_MATCHED))
            if not (is_matched and self._is_wanted(delivery)):
                return False
            delivery.started_at = delivery.started_at or now()
            move_delivery(delivery, DeliveryState.SENDING, "Being sent.")
            return True

    def _save_progress(self) -> bool:
        """Whether to go on."""
        with self._home.session() as session:
            delivery = self._updated(session)
            if self._is_sent(delivery) and not self._commits:
                mark_delivered(session, delivery, "Delivered.")
            return self._is_wanted(delivery) and not self._stopping.is_set()

    def _give_up(self, cause: str) -> None:
        with self._home.session() as session:
            if self._is_current(delivery := self._updated(session)):
                mark_failed(session, delivery, cause)

    def _try_later(self, cause: str) -> None:
        with self._home.session() as session:
            if not self._is_current(delivery := self._updated(session)):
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
                alert_about(session, AlertKind.DESTINATION, delivery)

    def _updated(self, session: Session) -> Delivery:
        delivery = session.get_one(Delivery, self._id)
        # A failed commitment or a new address has set the count back.
        if delivery.state is not DeliveryState.FAILED and self._has_address(delivery):
            if self._done > delivery.files_done:
                delivery.attempts = 0
            delivery.files_done, delivery.remarks = self._done, sorted(self._remarks)
        return delivery
