"""Each insert's drift over time, laid out for the constancy page to draw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

_HEADROOM = 1.25


@dataclass(frozen=True)
class Point:
    """`x` and `y` are shares of the chart, from its top left corner."""

    x: float
    y: float
    scanned_at: str
    drift_percent: float


@dataclass(frozen=True)
class TrendChart:
    """The limit is the newest scan's, and `limit_y` is where its upper line lies."""

    calibration: str
    first_at: str
    last_at: str
    limit_percent: float
    limit_y: float
    lines: dict[str, list[Point]]


def trend_charts(scans: Sequence[Mapping[str, Any]]) -> list[TrendChart]:
    """One chart for each calibration. `scans` are newest first."""
    measured = [scan for scan in scans if scan["inserts"]]
    return [
        _chart([scan for scan in reversed(measured) if scan["calibration"] == name])
        for name in dict.fromkeys(scan["calibration"] for scan in measured)
    ]


def _chart(scans: Sequence[Mapping[str, Any]]) -> TrendChart:
    first, last = scans[0], scans[-1]
    times = [datetime.fromisoformat(scan["scanned_at"]) for scan in scans]
    span = times[-1] - times[0]
    reach = _HEADROOM * max(last["limit_percent"], *(abs(scan["drift_percent"]) for scan in scans))
    lines: dict[str, list[Point]] = {}
    for scan, time in zip(scans, times, strict=True):
        x = (time - times[0]) / span if span else 0.5
        for insert in scan["inserts"]:
            drift = insert["electron_density_percent"]
            point = Point(x, (1 - drift / reach) / 2, scan["scanned_at"], drift)
            lines.setdefault(insert["name"], []).append(point)
    limit = last["limit_percent"]
    return TrendChart(
        last["calibration"], first["scanned_at"], last["scanned_at"], limit, (1 - limit / reach) / 2, lines
    )
