"""The figures in Prometheus's text format. They are read from the database, so a restart resets none."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from db.schema.base import now
from db.states import UNFINISHED
from node.home import Home
from node.monitoring.figures import measure_node


def metrics_text(home: Home) -> bytes:
    figures, registry = measure_node(home), CollectorRegistry()

    def single(name: str, meaning: str, value: float) -> None:
        Gauge(f"rhonode_{name}", meaning, registry=registry).set(value)

    def labelled(name: str, meaning: str, label: str, values: Mapping[Any, float]) -> None:
        gauge = Gauge(f"rhonode_{name}", meaning, [label], registry=registry)
        for key, value in values.items():
            gauge.labels(key).set(value)

    moment, last = now(), figures.last_received_at
    ages = {state: (moment - figures.oldest.get(state, moment)).total_seconds() for state in UNFINISHED}
    labelled("info", "The running version.", "version", {version("rhonode"): 1})
    single("instances", "Stored DICOM objects.", figures.instances)
    single("last_received_timestamp_seconds", "When the newest arrived.", last.timestamp() if last else 0)
    single("results", "Results made.", figures.results)
    labelled("cases", "Cases in each state.", "state", figures.cases)
    labelled("oldest_case_age_seconds", "The longest that a case has been in its state.", "state", ages)
    labelled("queued_deliveries", "Deliveries under way.", "destination", figures.queued)
    labelled("open_alerts", "Alerts that nobody has closed.", "kind", figures.open_alerts)
    single("disk_free_bytes", "Free space in the node's home.", figures.free_disk_bytes)
    return generate_latest(registry)
