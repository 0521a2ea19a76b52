"""Files a new result, and decides where it may go unattended."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from conversion.terms import Product
from db.moves import call_off_deliveries, move_case, move_delivery
from db.schema.base import now
from db.schema.cases import Case, Delivery, StoredResult
from db.schema.site import Destination
from db.states import DeliveryState, Phase
from node.alerts import AlertKind, alert_if_held, raise_alert
from node.commissioning.approvals import find_approval
from node.site.destinations import REMOVED
from node.terms import DestinationKind


def file_result(session: Session, case: Case, result: StoredResult) -> None:
    """The result supersedes any earlier one, whose unfinished deliveries end."""
    reached = sorted(
        {one.destination.name for old in case.results for one in old.deliveries if one.started_at}
    )
    if reached:
        message = (
            f"Version {result.version} supersedes a result that went to {', '.join(reached)}. "
            "Make sure that nobody plans on the earlier one."
        )
        raise_alert(session, AlertKind.SUPERSEDED, message, case)
    call_off_deliveries(case, DeliveryState.SUPERSEDED, f"Version {result.version} has taken its place.")

    failures = [check["reason"] for check in result.checks if not check["passed"]]
    unapproved = missing_approvals(session, case, result)
    destinations = session.scalars(
        select(Destination).where(Destination.name.in_(case.rule["send_to"]))
    ).all()
    case.results.append(result)
    for destination in destinations:
        objections = [*failures, *(unapproved if destination.kind == DestinationKind.TPS else ())]
        delivery = Delivery(destination=destination, state=DeliveryState.HELD, reason=" ".join(objections))
        result.deliveries.append(delivery)
        if not objections:
            clear_delivery(delivery, unapproved)
    case.rerun = False
    move_case(case, Phase.PROCESSED)
    alert_if_held(session, case)


def missing_approvals(session: Session, case: Case, result: StoredResult) -> list[str]:
    needed = {f"The model {result.model_name}": result.model_hash}
    if case.product == Product.DENSITY:
        needed[f"The calibration {result.calibration_name}"] = result.calibration_hash
    return [
        f"{subject} is not approved." for subject, key in needed.items() if not find_approval(session, key)
    ]


def clear_delivery(delivery: Delivery, unapproved: Sequence[str]) -> None:
    """Let a delivery go. Only a person clears an unapproved result for a TPS, and so answers for it."""
    delivery.clinical = delivery.destination.kind == DestinationKind.TPS or not unapproved
    resume_delivery(delivery)


def resume_delivery(delivery: Delivery) -> None:
    """Files that exist are sent again as they are, so that their UIDs stay, unless their format failed."""
    delivery.due_at = now()
    if delivery.state is DeliveryState.FAILED and delivery.format != delivery.destination.format:
        delivery.files, delivery.file_count, delivery.files_done, delivery.remarks = [], 0, 0, []
    if delivery.destination.removed:
        move_delivery(delivery, DeliveryState.FAILED, REMOVED)
    elif delivery.file_count:
        settling = " once the settle time has passed" * (delivery.destination.kind == DestinationKind.TPS)
        move_delivery(delivery, DeliveryState.SENDING, f"To be sent{settling}.")
    else:
        move_delivery(delivery, DeliveryState.EXPORTING, "Writing the DICOM files.")
