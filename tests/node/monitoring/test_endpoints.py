"""What monitoring systems read."""

from prometheus_client.parser import text_string_to_metric_families

from node.console.app import build_app
from tests.node.clinic import scan
from tests.node.console.results import hold_result
from tests.node.console.visitors import Visitor


def test_metrics_need_the_token_and_count_without_naming_a_patient(open_clinic):
    desk = open_clinic({"matching.quiet_s": 0, "monitoring.metrics_token": '"secret"'})
    desk.destination("tps")
    desk.rule()
    desk.store(scan("mr_t1", PatientID="ID4711", PatientName="Doe^Jane"))
    hold_result(desk.home)
    prometheus = Visitor(build_app(desk.home))
    assert prometheus.get("/metrics", headers={"Authorization": "Bearer wrong"}).status_code == 401
    prometheus.headers["Authorization"] = "Bearer secret"
    assert prometheus.get("/").url.path == "/login"

    text = prometheus.get("/metrics").text
    values = {
        (sample.name.removeprefix("rhonode_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    expected = {("instances",): 15, ("cases", "held"): 1, ("cases", "failed"): 0, ("open_alerts", "held"): 1}
    assert expected.items() <= values.items()
    assert values["oldest_case_age_seconds", "held"] > values["oldest_case_age_seconds", "failed"] == 0
    assert ("ID4711" in text, "Doe" in text) == (False, False)


def test_an_empty_token_opens_nothing(clinic):
    response = Visitor(build_app(clinic.home)).get("/metrics", headers={"Authorization": "Bearer "})
    assert response.status_code == 401


def test_health_fails_once_images_would_be_refused(open_clinic):
    response = Visitor(build_app(open_clinic({"dicom.min_free_disk_mb": 10**12}).home)).get("/health")
    assert (response.status_code, response.json()) == (503, {"status": "failing", "failing": ["disk"]})
