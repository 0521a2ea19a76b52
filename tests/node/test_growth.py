"""Work that does not grow with the stored cases reads no more of the database."""

import threading
from collections import Counter

from sqlalchemy import event

from db.states import UNFINISHED, CaseState
from node.cases.series import list_series
from node.cases.views import case_states, describe_case, list_cases
from node.fetch.fetcher import Fetcher
from node.monitoring.counts import count_open_alerts
from node.send.queues import Queues
from node.site.rules import edit_rule
from node.work.dispatcher import Dispatcher
from tests.node.clinic import PHYSICIST, Clinic, scan
from tests.node.stored_cases import fill


def steps_taken(folder, case_count):
    """The steps of SQLite's virtual machine, which tell of a scan even when it runs through an index."""
    with Clinic(folder, {"matching.quiet_s": 0}) as clinic:
        clinic.destination("tps")
        fill(clinic, case_count)
        home, steps = clinic.home, Counter()
        parts = home, home.settings.dicom, threading.Event()
        with home.reading() as session:
            engine = session.get_bind()

        @event.listens_for(engine, "checkout")
        def count_steps(connection, *_):
            connection.set_progress_handler(lambda: steps.update([work]), 1)

        for work, do in {  # noqa: B007
            "matching": clinic.match,
            "work": Dispatcher(home, None).step,
            "sending": Queues(*parts).step,
            "fetching": Fetcher(*parts).step,
            "retention": clinic.retain,
            "status": lambda: (
                clinic.instance_count(),
                count_open_alerts(home),
                case_states(home, UNFINISHED),
            ),
            "one case": lambda: describe_case(home, 15),
            "a page of cases": lambda: list_cases(home, state=CaseState.DELIVERED, before_id=15, limit=5),
            "a page of series": lambda: list_series(home, limit=5),
            "a rule change": lambda: (edit_rule(home, "rule", {"priority": 1}, PHYSICIST), clinic.match()),
            "a new patient": lambda: clinic.store(scan("mr_t1", "ct", PatientID="NEW")),
        }.items():
            do()
        return steps


def test_ten_times_the_cases_take_no_more_steps(tmp_path):
    few, many = (steps_taken(tmp_path / str(count), count) for count in (30, 300))
    assert len(many) == 11
    assert {work: (few[work], many[work]) for work in many if many[work] > few[work] + 200} == {}
