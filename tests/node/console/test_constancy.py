"""The trend of phantom scans."""

from datetime import UTC, datetime

import pytest

from conversion.calibration.constancy import Constancy, InsertDrift
from db.schema.constancy import ConstancyScan
from node.console.trend_charts import trend_charts
from node.constancy.trend import list_constancy
from tests.node.console.visitors import logged_in


def add_scan(home, day, drift_percent, calibration="twin"):
    """Without a drift, the scan could not be measured."""
    constancy = drift_percent is not None and Constancy(
        calibration=calibration,
        diameter_mm=320,
        inserts=[InsertDrift(name="<b>bone", low_hu=0, high_hu=0, electron_density_percent=drift_percent)],
        calibrated_software="1",
        scanner_software="1",
    )
    scan = ConstancyScan(
        patient_id="QA",
        frame_uid=f"1.{day}",
        rule_name="weekly",
        calibration_name=calibration,
        limit_percent=1,
        scanned_at=datetime(2026, 3, day, tzinfo=UTC),
        fingerprint="",
        pending=False,
        constancy=constancy.model_dump() if constancy else None,
        problems=constancy.problems(1) if constancy else ["It was not measured."],
    )
    with home.session() as session:
        session.add(scan)


def test_each_calibration_has_a_chart_true_to_time_on_which_a_drift_crosses_the_limit(app, desk):
    viewer = logged_in(app, "viewer")
    assert "No phantom scans yet" in viewer.get("/constancy").text
    for scan in ((1, 0), (2, -0.5), (3, None), (5, 2), (9, 0.1, "other")):
        add_scan(desk.home, *scan)
    other, twin = trend_charts(list_constancy(desk.home))
    assert (other.calibration, twin.calibration) == ("other", "twin")
    level, low, high = twin.lines["<b>bone"]
    assert (level.x, low.x, high.x) == pytest.approx((0, 0.25, 1))
    assert 0 < high.y < twin.limit_y < level.y == 0.5 < low.y < 1 - twin.limit_y

    page = viewer.get("/constancy").text
    assert (page.count("<circle"), "<b>bone" in page) == (4, False)
    assert all(finding in page for finding in ("has drifted +2.0%", "It was not measured."))
