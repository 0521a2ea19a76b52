"""Alerts on their way to a stand-in chat server."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from node.monitoring.webhook import Webhook
from tests.node.clinic import LOOPBACK, scan, until


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(500 if len(self.server.posts) == 1 else 204)
        self.end_headers()


@pytest.fixture
def chat(monkeypatch):
    """Fails the first post."""
    monkeypatch.setenv("no_proxy", LOOPBACK)
    with HTTPServer((LOOPBACK, 0), Handler) as server:
        server.posts = []
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def test_held_failed_and_overdue_cases_are_posted_until_taken_and_name_no_patient(chat, open_clinic, caplog):
    url = f'"http://{LOOPBACK}:{chat.server_port}/secret-path"'
    clinic = open_clinic({"monitoring.webhook_url": url, "processing.attempts": 1, "matching.quiet_s": 0})
    clinic.destination("tps")
    clinic.rule()
    clinic.rule("density", name="hasty", wait_hours=0)
    for patient_id, kinds in (("HELD", ["mr_t1"]), ("KILLS", ["mr_t1"]), ("LATE", ["ct_low", "ct_high"])):
        clinic.store(scan(*kinds, PatientID=patient_id, PatientName="Doe^Jane"))
    with clinic.serving():
        until(lambda: len(chat.posts) == 4)

    refused, *taken = chat.posts
    assert refused == taken[0]
    assert {(post["case"], post["kind"]) for post in taken} == {(1, "held"), (2, "failed"), (3, "overdue")}
    assert not any(word in json.dumps(taken) for word in ("Doe", "HELD", "KILLS", "LATE"))
    assert ("answered 500" in caplog.text, "secret-path" in caplog.text) == (True, False)
    assert not Webhook(clinic.home, "RESTARTED").step()
