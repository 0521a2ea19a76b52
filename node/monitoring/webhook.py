"""Posts each alert to the site's webhook, at least once. Its message can name a patient, so is left out."""

import logging
import time

from sqlalchemy import select, update

from db.schema.base import now
from db.schema.records import Alert
from node.home import Home
from node.records import Record, timestamp

log = logging.getLogger(__name__)

_TIMEOUT_S = 10.0
_LOOK_EVERY_S = 1.0


class Webhook:
    def __init__(self, home: Home, ae_title: str) -> None:
        self._home, self._ae_title = home, ae_title
        self._url = home.settings.monitoring.webhook_url
        self._due, self._retry_s = 0.0, home.settings.delivery.first_retry_s

    def step(self) -> bool:
        """Post the oldest open alert that has not been posted."""
        if not self._url or time.monotonic() < self._due:
            return False
        waiting = select(Alert).filter_by(acknowledged_at=None, announced_at=None).order_by(Alert.id)
        with self._home.reading() as session:
            alert = session.scalar(waiting.limit(1))
        if alert is None:
            self._due = time.monotonic() + _LOOK_EVERY_S
            return False
        delays = self._home.settings.delivery
        if failure := self._post(self._announcement(alert)):
            log.warning("The webhook %s. Alert %d will be posted again.", failure, alert.id)
            self._due = time.monotonic() + self._retry_s
            self._retry_s = min(2 * self._retry_s, delays.max_retry_s)
            return False
        self._retry_s = delays.first_retry_s
        with self._home.session() as session:
            session.execute(update(Alert).where(Alert.id == alert.id).values(announced_at=now()))
        return True

    def _announcement(self, alert: Alert) -> Record:
        about = f" for case {alert.case_id}" if alert.case_id else ""
        return {
            "format_version": 1,
            "node": self._ae_title,
            "alert": alert.id,
            "kind": alert.kind,
            "case": alert.case_id,
            "raised_at": timestamp(alert.raised_at),
            "text": f"{self._ae_title} raised an alert{about}: {alert.kind.replace('_', ' ')}.",
        }

    def _post(self, announcement: Record) -> str | None:
        """What went wrong, in words that leave out the URL, since that is often the secret."""
        import requests

        try:
            response = requests.post(self._url, json=announcement, timeout=_TIMEOUT_S, allow_redirects=False)
        except requests.RequestException as error:
            return f"could not be reached ({type(error).__name__})"
        return None if response.status_code // 100 == 2 else f"answered {response.status_code}"
