"""Ten times the stored cases, which are simulated, and ten times the slices in a series."""

import json
import threading
import time
from contextlib import ExitStack
from itertools import count
from statistics import median

from pydicom.uid import generate_uid
from sqlalchemy import insert, select

from db.schema.images import Instance
from node.cases.series import list_series
from node.console.app import build_app
from node.fetch.fetcher import Fetcher
from node.home import Home
from node.matching.matcher import Matcher
from node.monitoring.webhook import Webhook
from node.send.queues import Queues
from node.settings import MatchingSettings
from node.site.rules import edit_rule
from node.work.dispatcher import Dispatcher
from tests.benchmarks.measure import TENFOLD_WORK, Cost, growth_row, rhonode, timed
from tests.node.clinic import LOOPBACK, PHYSICIST, Clinic, scan, unanswered_port
from tests.node.console.visitors import logged_in
from tests.node.stored_cases import EXPIRED, SLICES, fill

FEW, MANY = 1_000, 10_000
SAME_WORK = 0.5
SETTINGS = {"matching.quiet_s": 0, "dicom.port": 0, "console.port": 0}


def command(*words):
    return lambda clinic: rhonode(clinic.home.folder, *words)


def backup(clinic):
    return rhonode(clinic.home.folder, "backup", f"{clinic.home.folder}-backup")


def page(address):
    return lambda clinic: Cost(timed(lambda: clinic.visitor.get(address).raise_for_status(), repeats=9)[0])


def idle(make_loop):
    """Each turn is of a new loop, because the webhook's would rest after its first."""

    def measure(clinic):
        loops = [make_loop(clinic.home, clinic.home.settings.dicom, threading.Event()) for _ in range(21)]
        seconds, has_worked = timed(lambda: loops.pop().step(), repeats=len(loops))
        assert not has_worked
        return Cost(seconds)

    return measure


def starting(clinic):
    start = time.perf_counter()
    with clinic.serving():
        return Cost(time.perf_counter() - start)


def new_patient(clinic):
    seconds = []
    for number in range(5):
        clinic.store(scan("mr_t1", PatientID=f"NEW{number}"), match=False)
        seconds.append(timed(clinic.match)[0])
    return Cost(median(seconds))


def rule_change(clinic):
    priorities = count(1)

    def change():
        edit_rule(clinic.home, "rule", {"priority": next(priorities)}, PHYSICIST)
        clinic.match()

    return Cost(timed(change, repeats=3)[0])


def retention(clinic):
    before, (seconds, _) = clinic.instance_count(), timed(clinic.retain)
    assert before - clinic.instance_count() == 2 * SLICES * EXPIRED
    return Cost(seconds)


WORK = {
    ("`status` and `case show`", SAME_WORK): {
        "status": command("status"),
        "case show": command("case", "show", "500"),
    },
    ("listing them all into a pipe, and searching", TENFOLD_WORK): {
        "case list": command("case", "list"),
        "series list": command("series", "list"),
        "status --json": command("status", "--json"),
        "a worklist search": page("/?search=nobody"),
    },
    ("the console's pages", SAME_WORK): {
        "worklist": page("/"),
        "case": page("/cases/500"),
        "system": page("/system"),
        "/metrics": page("/metrics"),
        "/health": page("/health"),
    },
    ("one idle turn of each loop", SAME_WORK): {
        "matching": idle(lambda home, *_: Matcher(home)),
        "work": idle(lambda home, *_: Dispatcher(home, None)),
        "sending": idle(Queues),
        "fetching": idle(Fetcher),
        "webhook": idle(lambda home, dicom, _: Webhook(home, dicom.ae_title)),
    },
    (f"a retention round that removes {EXPIRED}", SAME_WORK): {"retention": retention},
    ("starting, and matching", SAME_WORK): {
        "node start": starting,
        "a new patient": new_patient,
        "a rule change": rule_change,
    },
    ("reading all of them", TENFOLD_WORK): {
        "doctor": command("doctor"),
        "backup": backup,
    },
}


def add_slices(home, slice_count):
    """Rows that carry on the series that came last, as if so many more slices had arrived."""
    with home.session() as session:
        last = session.scalar(select(Instance).order_by(Instance.id.desc()).limit(1))
        row = {column.name: getattr(last, column.name) for column in Instance.__table__.columns}
        header, rows = json.loads(last.header_json), []
        for _ in range(slice_count):
            header["sop_instance_uid"] = uid = generate_uid()
            header["groups"][0]["frames"][0]["position_mm"][2] += 2
            rows.append(
                row | {"id": None, "fresh": True, "sop_instance_uid": uid, "header_json": json.dumps(header)}
            )
        session.execute(insert(Instance), rows)


def long_series(clinic, slice_count):
    waiting = Home(clinic.home.folder)
    waiting.settings = waiting.settings.model_copy(update={"matching": MatchingSettings(quiet_s=3600)})
    clinic.store(scan("mr_t1", slices=1, PatientID=f"LONG{slice_count}"), match=False)
    add_slices(clinic.home, slice_count - 1)
    turn_s, first_s, later_s = timed(Matcher(waiting).step, repeats=21)[0], timed(clinic.match)[0], []
    for _ in range(5):
        add_slices(clinic.home, 1)
        later_s.append(timed(clinic.match)[0])
    (volume,) = list_series(clinic.home, patient_id=f"LONG{slice_count}")
    assert (volume["shape"][0], volume["usable"]) == (slice_count + 5, True)
    return {
        "a turn while they arrive": Cost(turn_s),
        "matching": Cost(first_s),
        "again after a late slice": Cost(median(later_s)),
    }


def rows(data, scratch):
    with ExitStack() as stack:
        settings = SETTINGS | {
            "monitoring.webhook_url": f'"http://{LOOPBACK}:{stack.enter_context(unanswered_port())}"'
        }
        clinics = [stack.enter_context(Clinic(scratch / str(size), settings)) for size in (FEW, MANY)]
        for clinic, size in zip(clinics, (FEW, MANY), strict=True):
            clinic.peer("tps")
            fill(clinic, size)
            clinic.visitor = logged_in(build_app(clinic.home), "viewer")
        for (work, target), measures in WORK.items():
            parts = {name: [measure(clinic) for clinic in clinics] for name, measure in measures.items()}
            yield growth_row(f"{MANY:,} stored cases: {work}", f"{FEW:,} cases", target, parts)
        short, long = (long_series(clinics[0], slices) for slices in (500, 5000))
        parts = {name: (short[name], long[name]) for name in short}
        yield growth_row("Match a series of 5,000 slices", "500 slices", TENFOLD_WORK, parts)
