from contextlib import ExitStack

import pytest

from tests.node.clinic import Clinic


@pytest.fixture
def open_clinic(home_folder):
    """Makes the test's clinic with settings of its own, such as {"matching.quiet_s": 0}."""
    with ExitStack() as stack:
        yield lambda settings=None: stack.enter_context(Clinic(home_folder, settings))


@pytest.fixture
def clinic(open_clinic):
    return open_clinic()


@pytest.fixture
def desk(open_clinic):
    """A clinic that stores and matches at once, with no node running, and has a destination named tps."""
    clinic = open_clinic({"matching.quiet_s": 0})
    clinic.destination("tps")
    return clinic
