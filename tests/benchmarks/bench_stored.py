"""Ten times the stored cases, which are simulated, and ten times the slices in a series."""

import re
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from itertools import count

from node.console.app import build_app
from node.fetch.fetcher import Fetcher
from node.home import Home
from node.matching.matcher import Matcher
from node.monitoring.webhook import Webhook
from node.send.queues import Queues
from node.settings import MatchingSettings
from node.site.rules import edit_rule
from node.work.dispatcher import Dispatcher
from tests.benchmarks.measure import Row, timed
from tests.dicom_files import make_series
from tests.node.clinic import LOOPBACK, PHYSICIST, Clinic, scan, unanswered_port
from tests.node.console.visitors import logged_in
from tests.node.stored_cases import EXPIRED, SLICES, fill

FEW, MANY = 1_000, 10_000
SAME_WORK, TENFOLD_WORK = 0.5, 0.1
SETTINGS = {"matching.quiet_s": 0, "dicom.port": 0, "console.port": 0}

# A parent's peak is handed down to its child's resource usage, so the child reads its own.
COMMAND = """
import atexit, sys
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
from node.cli.app import main
main()
"""


def command(*words):
    """A measure that runs `rhonode`, and notes its peak memory. {home} stands for the home's folder."""

    def measure(clinic):
        folder = clinic.home.folder
        line = [sys.executable, "-c", COMMAND, "--home", folder, *(one.format(home=folder) for one in words)]
        seconds, done = timed(lambda: subprocess.run(line, check=True, capture_output=True, text=True))
        return seconds, int(re.search(r"VmHWM:\s*(\d+)", done.stderr)[1]) / 1000

    return measure


def page(address):
    return lambda clinic: (timed(lambda: clinic.visitor.get(address).raise_for_status(), repeats=9)[0], None)


def idle(make_loop):
    """Each turn is of a new loop, because the webhook's would rest after its first."""

    def measure(clinic):
        loops = [make_loop(clinic.home, clinic.home.settings.dicom, threading.Event()) for _ in range(21)]
        seconds, has_worked = timed(lambda: loops.pop().step(), repeats=len(loops))
        assert not has_worked
        return seconds, None

    return measure


def starting(clinic):
    start = time.perf_counter()
    with clinic.serving():
        return time.perf_counter() - start, None


def matching(clinic, datasets):
    clinic.store(datasets, match=False)
    return timed(clinic.match)[0]


def new_patient(clinic):
    return min(matching(clinic, scan("mr_t1", PatientID=f"NEW{number}")) for number in range(5)), None


def rule_change(clinic):
    priorities = count(1)

    def change():
        edit_rule(clinic.home, "rule", {"priority": next(priorities)}, PHYSICIST)
        clinic.match()

    return timed(change, repeats=3)[0], None


def retention(clinic):
    before, (seconds, _) = clinic.instance_count(), timed(clinic.retain)
    assert before - clinic.instance_count() == 2 * SLICES * EXPIRED
    return seconds, None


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
        "backup": command("backup", "{home}-backup"),
    },
}


def long_series(clinic, slices):
    """A turn while the slices are arriving, matching them, and matching again after a late one."""
    series = make_series("mr_t1", slices=slices + 1, PatientID=f"LONG{slices}")
    clinic.store(series[:-1], match=False)
    waiting = Home(clinic.home.folder)
    waiting.settings = waiting.settings.model_copy(update={"matching": MatchingSettings(quiet_s=3600)})
    turn_s = timed(Matcher(waiting).step, repeats=21)[0]
    return turn_s, timed(clinic.match)[0], matching(clinic, series[-1:])


def compared(work, peer, target, parts):
    """`parts` are pairs of measurements, the smaller first. The row is the part that grew most."""
    notes = [
        f"{name} {1000 * small_s:.1f} to {1000 * large_s:.1f} ms"
        if large_mb is None
        else f"{name} {small_s:.2f} to {large_s:.2f} s and {small_mb:.0f} to {large_mb:.0f} MB"
        for name, ((small_s, small_mb), (large_s, large_mb)) in parts.items()
    ]
    small, large = min(parts.values(), key=lambda pair: pair[0][0] / pair[1][0])
    return Row(work, large[0], peer, small[0], target, "; ".join(notes))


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
            yield compared(f"{MANY:,} stored cases: {work}", f"{FEW:,} cases", target, parts)
        short, long = (long_series(clinics[0], slices) for slices in (500, 5000))
        names = ("a turn while they arrive", "matching", "again after a late slice")
        parts = {
            name: [(one, None), (other, None)] for name, one, other in zip(names, short, long, strict=True)
        }
        yield compared("Match a series of 5,000 slices", "500 slices", TENFOLD_WORK, parts)
