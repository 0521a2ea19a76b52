"""The states of cases and deliveries, and the moves allowed between them."""

from enum import StrEnum


class CaseState(StrEnum):
    """What users see. It is derived from a case's phase and its newest result's deliveries."""

    WAITING = "waiting"
    QUEUED = "queued"
    RUNNING = "running"
    HELD = "held"
    SENDING = "sending"
    DELIVERED = "delivered"
    FAILED = "failed"
    REJECTED = "rejected"


class Phase(StrEnum):
    """How far a case has come towards a result. Matching blocks a case; the pipeline refuses one."""

    WAITING = "waiting"
    BLOCKED = "blocked"
    QUEUED = "queued"
    RUNNING = "running"
    REFUSED = "refused"
    FAILED = "failed"
    PROCESSED = "processed"
    REJECTED = "rejected"


class DeliveryState(StrEnum):
    HELD = "held"
    EXPORTING = "exporting"
    SENDING = "sending"
    DELIVERED = "delivered"
    FAILED = "failed"
    REJECTED = "rejected"
    SUPERSEDED = "superseded"


ENDED = (CaseState.DELIVERED, CaseState.REJECTED)
UNFINISHED = tuple(state for state in CaseState if state not in ENDED)

# A new slice or a person's decision can send a case back, or end it, at any time.
_ANY_TIME = {Phase.WAITING, Phase.BLOCKED, Phase.QUEUED, Phase.REJECTED}

PHASE_MOVES: dict[Phase, set[Phase]] = {
    # These two return to PROCESSED when the doubt is settled in favour of the result that exists.
    Phase.WAITING: _ANY_TIME | {Phase.PROCESSED},
    Phase.BLOCKED: _ANY_TIME | {Phase.PROCESSED},
    Phase.QUEUED: _ANY_TIME | {Phase.RUNNING},
    Phase.RUNNING: _ANY_TIME | {Phase.PROCESSED, Phase.REFUSED, Phase.FAILED},
    Phase.REFUSED: _ANY_TIME,
    Phase.FAILED: _ANY_TIME,
    Phase.PROCESSED: _ANY_TIME,
    Phase.REJECTED: {Phase.WAITING},
}

UNDER_WAY = (DeliveryState.EXPORTING, DeliveryState.SENDING)
_CALLED_OFF = {DeliveryState.REJECTED, DeliveryState.SUPERSEDED}

DELIVERY_MOVES: dict[DeliveryState, set[DeliveryState]] = {
    DeliveryState.HELD: _CALLED_OFF | {DeliveryState.EXPORTING, DeliveryState.FAILED},
    DeliveryState.EXPORTING: _CALLED_OFF
    | {DeliveryState.EXPORTING, DeliveryState.SENDING, DeliveryState.FAILED},
    DeliveryState.SENDING: _CALLED_OFF
    | {DeliveryState.SENDING, DeliveryState.DELIVERED, DeliveryState.FAILED},
    DeliveryState.FAILED: _CALLED_OFF | {*UNDER_WAY, DeliveryState.FAILED},
    DeliveryState.DELIVERED: set(),
    DeliveryState.REJECTED: set(),
    DeliveryState.SUPERSEDED: set(),
}

STATE_OF_PHASE = {
    Phase.WAITING: CaseState.WAITING,
    Phase.BLOCKED: CaseState.HELD,
    Phase.QUEUED: CaseState.QUEUED,
    Phase.RUNNING: CaseState.RUNNING,
    Phase.REFUSED: CaseState.HELD,
    Phase.FAILED: CaseState.FAILED,
    Phase.REJECTED: CaseState.REJECTED,
}

# A processed case takes the first of these states that any of its deliveries gives.
STATE_OF_DELIVERY = {
    DeliveryState.HELD: CaseState.HELD,
    DeliveryState.EXPORTING: CaseState.SENDING,
    DeliveryState.SENDING: CaseState.SENDING,
    DeliveryState.FAILED: CaseState.FAILED,
    DeliveryState.REJECTED: CaseState.REJECTED,
    DeliveryState.DELIVERED: CaseState.DELIVERED,
}
