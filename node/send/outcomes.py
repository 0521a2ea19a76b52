"""How a delivery ends, or starts again."""

import logging

from sqlalchemy.orm import Session

from db.moves import move_delivery
from db.schema.base import now
from db.schema.cases import Delivery
from db.states import DeliveryState
from node.alerts import AlertKind, raise_alert

log = logging.getLogger(__name__)


def mark_delivered(session: Session, delivery: Delivery, reason: str) -> None:
    delivery.delivered_at = now()
    move_delivery(delivery, DeliveryState.DELIVERED, " ".join([reason, *delivery.remarks]))
    log.info("Case %d: delivered to %r.", delivery.result.case_id, delivery.destination.name)
    if delivery.remarks:
        alert_about(session, AlertKind.DESTINATION, delivery)


def mark_failed(session: Session, delivery: Delivery, cause: str) -> None:
    if 0 < delivery.files_done < delivery.file_count:
        cause += (
            f". It has taken {delivery.files_done} of the {delivery.file_count} files, so do not use them yet"
        )
    reason = f"{cause}. Mend that, then run `rhonode case retry {delivery.result.case_id}`."
    delivery.transactions = []
    move_delivery(delivery, DeliveryState.FAILED, reason)
    alert_about(session, AlertKind.FAILED, delivery)


def start_afresh(delivery: Delivery) -> None:
    """The next attempt sends every file again, under the same UIDs."""
    delivery.files_done, delivery.remarks, delivery.transactions = 0, [], []


def alert_about(session: Session, kind: AlertKind, delivery: Delivery) -> None:
    raise_alert(session, kind, f"{delivery.destination.name}: {delivery.reason}", delivery.result.case)
