"""A process that stays up between tasks, and whose death harms nothing else."""

import fcntl
import logging
import multiprocessing
import os
import threading
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar, cast

from conversion.errors import InputError
from conversion.progress import Progress
from node.child_process import become_child
from node.disk import open_lock
from node.monitoring.logs import start_logging
from node.work.tasks import DiskFullError, Pipeline

if TYPE_CHECKING:
    from node.home import Home

log = logging.getLogger(__name__)

OutcomeT_co = TypeVar("OutcomeT_co", covariant=True)

_REPORT_EVERY_S = 0.5
_LOOK_UP_EVERY_S = 0.1
# Receiving and sending come first on a busy machine.
_NICENESS = 5


class Task(Protocol[OutcomeT_co]):
    def run(self, pipeline: Pipeline, progress: Progress) -> OutcomeT_co: ...


class CrashError(RuntimeError):
    """The task ended in some other way than with an outcome or an `InputError`."""


class StoppedError(RuntimeError):
    """The node is shutting down."""


class WorkerProcess:
    def __init__(self, home: "Home", pipeline: Pipeline, stopping: threading.Event) -> None:
        self._arguments = pipeline, home.folder / "worker.lock", home.settings.monitoring.json_logs
        self._stopping = stopping
        self._start()

    def run(self, task: Task[OutcomeT_co], progress: Progress, *, timeout_s: float) -> OutcomeT_co:
        if not self._process.is_alive():
            self.close()
            self._start()
        try:
            self._connection.send(task)
            outcome = self._await_outcome(progress, timeout_s)
        except (EOFError, OSError) as error:
            self.close()
            raise CrashError(f"the worker process died with exit code {self._process.exitcode}") from error
        except BaseException:
            # Its answer must not be taken for the next task's.
            self.close()
            raise
        if isinstance(outcome, InputError | CrashError | DiskFullError):
            raise outcome
        return cast(OutcomeT_co, outcome)

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._connection.close()

    def _start(self) -> None:
        # A forked child would inherit the node's sockets, and locks held by threads that it lacks.
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(
            target=_serve, args=(theirs, *self._arguments), name="rhonode-worker", daemon=True
        )
        self._process.start()
        theirs.close()

    def _await_outcome(self, progress: Progress, timeout_s: float) -> object:
        deadline = time.monotonic() + timeout_s
        while not self._stopping.is_set():
            if time.monotonic() > deadline:
                raise CrashError(f"it took longer than the limit of {timeout_s:g} s")
            if self._connection.poll(_LOOK_UP_EVERY_S):
                stage, value = self._connection.recv()
                if stage is None:
                    return value
                progress(stage, value)
        raise StoppedError


def _serve(connection: Connection, pipeline: Pipeline, lock_file: Path, json_logs: bool) -> None:
    become_child()
    start_logging(as_json=json_logs)
    os.nice(_NICENESS)
    with open_lock(lock_file) as lock:
        # The worker of a node that was killed may not have ended yet.
        fcntl.flock(lock, fcntl.LOCK_EX)
        pipeline.warm_up()
        while True:
            try:
                task = connection.recv()
            except EOFError:
                return
            connection.send((None, _outcome(task, pipeline, _reporter(connection))))


def _outcome(task: Task[object], pipeline: Pipeline, progress: Progress) -> object:
    try:
        return task.run(pipeline, progress)
    except InputError as error:
        return InputError(str(error))
    except DiskFullError as error:
        return error
    except Exception as error:
        log.exception("A task failed.")
        return CrashError(f"{type(error).__name__}: {error}")


def _reporter(connection: Connection) -> Progress:
    """Each report becomes a write to the database, so most of those within a stage are dropped."""
    lock, last_stage, last_time = threading.Lock(), "", 0.0

    def report(stage: str, done: float) -> None:
        nonlocal last_stage, last_time
        with lock:
            if stage != last_stage or time.monotonic() > last_time + _REPORT_EVERY_S:
                last_stage, last_time = stage, time.monotonic()
                connection.send((stage, float(done)))

    return report
