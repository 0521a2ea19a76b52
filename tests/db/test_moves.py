import pytest

from db.moves import IllegalMoveError, move_case, move_delivery
from db.schema.cases import Case, Delivery, StoredResult
from db.schema.site import Destination
from db.states import DELIVERY_MOVES, PHASE_MOVES, STATE_OF_PHASE, DeliveryState, Phase


def case_with(*states):
    deliveries = [
        Delivery(
            state=DeliveryState(state), reason=f"It is {state}.", destination=Destination(name=f"d{index}")
        )
        for index, state in enumerate(states)
    ]
    case = Case(phase=Phase.RUNNING, results=[StoredResult(deliveries=deliveries)])
    move_case(case, Phase.PROCESSED)
    return case


def test_the_tables_cover_every_state():
    assert set(PHASE_MOVES) == set(Phase) == {*STATE_OF_PHASE, Phase.PROCESSED}
    assert set(DELIVERY_MOVES) == set(DeliveryState)


@pytest.mark.parametrize(
    ("deliveries", "shown"),
    [
        (("delivered", "delivered"), "delivered"),
        (("delivered", "held", "sending", "failed"), "held"),
        (("failed", "exporting"), "sending"),
        (("delivered", "failed"), "failed"),
    ],
)
def test_a_processed_case_shows_the_state_of_its_deliveries(deliveries, shown):
    assert case_with(*deliveries).state == shown


def test_the_case_follows_a_delivery_that_moves():
    case = case_with("sending", "delivered")
    move_delivery(case.deliveries[0], DeliveryState.DELIVERED, "It is delivered.")
    assert (case.state, case.reason) == ("delivered", "d0, d1: It is delivered.")


@pytest.mark.parametrize(
    ("start", "end"), [("held", "sending"), ("rejected", "exporting"), ("superseded", "sending")]
)
def test_a_delivery_cannot_take_a_short_cut(start, end):
    delivery = case_with(start, "delivered").deliveries[0]
    with pytest.raises(IllegalMoveError):
        move_delivery(delivery, DeliveryState(end), "")


def test_a_rejected_case_cannot_be_queued_directly():
    with pytest.raises(IllegalMoveError):
        move_case(Case(phase=Phase.REJECTED), Phase.QUEUED)
