"""The running node. Its parts share nothing but the database, so each can be stopped at any instant."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Self

from node.fetch.fetcher import Fetcher
from node.home import Home
from node.lock import sole_use
from node.matching.matcher import Matcher
from node.monitoring.webhook import Webhook
from node.receive.receiver import Receiver
from node.send.queues import Queues
from node.settings import DicomSettings
from node.upkeep.retention import Retention
from node.validation import validated
from node.work.dispatcher import Dispatcher
from node.work.process import WorkerProcess
from node.work.tasks import Pipeline

log = logging.getLogger(__name__)

Step = Callable[[], bool]
"""Does one piece of work, and says whether to look for the next at once."""

_IDLE_S = 0.2
_PAUSE_AFTER_FAULT_S = 2.0


class Node:
    """Runs inside a `with` block. `port` and `ae_title` overrule the settings; port 0 is any free one."""

    def __init__(
        self,
        home: Home,
        port: int | None = None,
        *,
        ae_title: str | None = None,
        pipeline: Pipeline | None = None,
    ) -> None:
        given = {
            key: value for key, value in {"port": port, "ae_title": ae_title}.items() if value is not None
        }
        self.home = home
        self.dicom = validated(DicomSettings, home.settings.dicom.model_dump() | given, subject="An option")
        self._pipeline = pipeline or Pipeline()
        self._stopping = threading.Event()

    def __enter__(self) -> Self:
        home = self.home
        # A fault in the site's patterns should stop the node now, not at the first patient.
        _ = home.patterns
        with ExitStack() as parts:
            parts.enter_context(sole_use(home))
            worker = WorkerProcess(home, self._pipeline, self._stopping)
            parts.callback(worker.close)
            dispatcher, queues = Dispatcher(home, worker), Queues(home, self.dicom, self._stopping)
            receiver = Receiver(home, self.dicom)
            parts.callback(dispatcher.requeue_interrupted)
            parts.callback(queues.join)
            for name, step in (
                ("matching", Matcher(home).step),
                ("work", dispatcher.step),
                ("sending", queues.step),
                ("fetching", Fetcher(home, self.dicom, self._stopping).step),
                ("retention", Retention(home).step),
                ("webhook", Webhook(home, self.dicom.ae_title).step),
            ):
                parts.enter_context(self._repeating(name, step))
            parts.callback(receiver.close)
            self.port = receiver.port
            self._parts = parts.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._parts.close()

    @contextmanager
    def _repeating(self, name: str, step: Step) -> Iterator[None]:
        def repeat() -> None:
            while not self._stopping.is_set():
                try:
                    if not step():
                        self._stopping.wait(_IDLE_S)
                except Exception:
                    # A full disk or a locked database passes, and each step is all or nothing.
                    log.exception("A step of %s failed, and will be tried again.", name)
                    self._stopping.wait(_PAUSE_AFTER_FAULT_S)

        thread = threading.Thread(target=repeat, name=name)
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            thread.join()
