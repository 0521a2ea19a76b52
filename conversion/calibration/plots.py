"""One picture of a calibration: what was fitted, and the residuals."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from conversion.calibration.documents import (
    Calibration,
    CurveReading,
    DualEnergyCalibration,
    FittedReading,
    HuCurve,
)


def draw_calibration(calibration: Calibration, path: Path) -> None:
    figure = Figure(figsize=(12, 5), layout="constrained")
    figure.suptitle(calibration.name)
    fit, residuals = figure.subplots(1, 2)
    if isinstance(calibration, HuCurve):
        _draw_curve(fit, calibration)
        names = [reading.material.name for reading in calibration.readings]
        _draw_residuals(residuals, names, calibration.readings, "SPR")
    else:
        _draw_separation(fit, calibration)
        pairs = [(scan, reading) for scan in calibration.scans for reading in scan.readings]
        names = [f"{reading.insert.material.name}, {scan.diameter_mm:.0f} mm" for scan, reading in pairs]
        _draw_residuals(residuals, names, [reading for _, reading in pairs], "Electron density")
    fit.legend()
    figure.savefig(path, dpi=110)


def _draw_curve(axes: Axes, curve: HuCurve) -> None:
    hu = [point.hu for point in curve.points]
    axes.plot(hu, curve.spr(hu), ".-", label="SPR")
    axes.plot(hu, curve.density(hu), ".--", label="density (g/cm3)")
    axes.plot(
        [each.hu for each in curve.readings],
        [each.spr for each in curve.readings],
        "kx",
        label="inserts' SPR",
    )
    axes.set_xlabel("CT number (HU)")


def _draw_separation(axes: Axes, calibration: DualEnergyCalibration) -> None:
    spectral = calibration.spectral
    axes.plot(spectral.paths_mm, spectral.low_slopes, label="low beam")
    axes.plot(spectral.paths_mm, spectral.high_slopes, label="high beam")
    paths_mm = [reading.path_mm for scan in calibration.scans for reading in scan.readings]
    axes.axvspan(min(paths_mm), max(paths_mm), color="0.9", label="measured; physics gives the rest")
    axes.set(xlabel="Mean water path (mm)", ylabel="Response to bone mineral, relative to 80 keV")


def _draw_residuals(
    axes: Axes, names: Sequence[str], readings: Sequence[CurveReading | FittedReading], quantity: str
) -> None:
    places = range(len(names))
    axes.axvline(0, color="0.6")
    axes.plot([reading.error_percent for reading in readings], places, "o", label="fitted")
    axes.plot([reading.left_out_error_percent for reading in readings], places, "x", label="left out")
    axes.set_yticks(places, names, parse_math=False)
    axes.set_xlabel(f"{quantity} error (% of water)")
    axes.legend()
