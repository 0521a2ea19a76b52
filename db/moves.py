"""Moves cases and deliveries along their transition tables, and keeps the derived case state true."""

from db.schema.base import now
from db.schema.cases import Case, Delivery
from db.states import (
    DELIVERY_MOVES,
    PHASE_MOVES,
    STATE_OF_DELIVERY,
    STATE_OF_PHASE,
    CaseState,
    DeliveryState,
    Phase,
)


class IllegalMoveError(RuntimeError):
    """A bug: callers look at the state first, in the same transaction."""


def move_case(case: Case, phase: Phase, reason: str = "") -> None:
    """A processed case takes its reason from its deliveries."""
    if phase not in PHASE_MOVES[case.phase]:
        raise IllegalMoveError(f"case {case.id} cannot move from {case.phase} to {phase}")
    case.phase, case.stage, case.stage_done = phase, "", 0.0
    if phase is Phase.PROCESSED:
        _show_deliveries(case)
    else:
        _show(case, STATE_OF_PHASE[phase], reason)


def move_delivery(delivery: Delivery, state: DeliveryState, reason: str) -> None:
    if state not in DELIVERY_MOVES[delivery.state]:
        raise IllegalMoveError(f"delivery {delivery.id} cannot move from {delivery.state} to {state}")
    if state is not delivery.state:
        delivery.attempts = 0
    delivery.state, delivery.reason = state, reason
    if delivery.result.case.phase is Phase.PROCESSED:
        _show_deliveries(delivery.result.case)


def call_off_deliveries(case: Case, state: DeliveryState, reason: str) -> None:
    """End every delivery of the newest result that has not ended."""
    for delivery in case.deliveries:
        if DELIVERY_MOVES[delivery.state]:
            move_delivery(delivery, state, reason)


def _show_deliveries(case: Case) -> None:
    present = {delivery.state for delivery in case.deliveries}
    state = next(shown for hidden, shown in STATE_OF_DELIVERY.items() if hidden in present)
    names_by_reason: dict[str, list[str]] = {}
    for delivery in case.deliveries:
        names_by_reason.setdefault(delivery.reason, []).append(delivery.destination.name)
    _show(case, state, " ".join(f"{', '.join(names)}: {reason}" for reason, names in names_by_reason.items()))


def _show(case: Case, state: CaseState, reason: str) -> None:
    if state is not case.state:
        case.state, case.state_since = state, now()
    case.reason = reason
