"""A calibration as a physicist reads it, and as a planning system takes it."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np

from conversion.calibration.documents import Calibration, DualEnergyCalibration, HuCurve
from conversion.physics.material import AIR
from conversion.physics.stoichiometric import StoichiometricModel
from conversion.physics.stopping import SPR_ENERGY_MEV
from conversion.terms import Quantity

_SPR_BASIS = f"{SPR_ENERGY_MEV:g} MeV, ICRU 37 I-values"
_MAP_POINTS = (-1000, -999, 0, 1000, 2000, 3000, 4000)


@dataclass(frozen=True)
class Summary:
    facts: dict[str, str]
    columns: tuple[str, ...]
    rows: list[tuple[str, ...]]


def summarise(calibration: Calibration) -> Summary:
    """What it is bound to, and its residuals."""
    if isinstance(calibration, HuCurve):
        return _summarise_curve(calibration)
    return _summarise_dual_energy(calibration)


def export_table(calibration: Calibration) -> str:
    """The table to enter in a planning system, as CSV.

    A curve's is for the scanner's own images, and for a synthetic CT that imitates them. A dual-energy
    calibration's is for rhonode's density and SPR series, whose pixels already are those quantities.
    """
    if isinstance(calibration, HuCurve):
        rows = [(point.hu, point.density_g_cm3, point.spr) for point in calibration.points]
    else:
        # Planning systems refuse a density of nothing.
        values = Quantity.DENSITY.physical(np.array(_MAP_POINTS)).clip(round(AIR.density_g_cm3, 3)).tolist()
        rows = list(zip(_MAP_POINTS, values, values, strict=True))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(("hu", "density_g_cm3", "spr"))
    writer.writerows((f"{hu:.0f}", f"{density:.4f}", f"{spr:.4f}") for hu, density, spr in rows)
    return text.getvalue()


def _summarise_dual_energy(calibration: DualEnergyCalibration) -> Summary:
    readings = [(scan, reading) for scan in calibration.scans for reading in scan.readings]
    facts = {
        "protocol": str(calibration.protocol),
        "phantoms": ", ".join(
            f"{scan.diameter_mm:.0f} mm ({scan.slice_count} slices)" for scan in calibration.scans
        ),
        "k at 80 keV": _spelt(calibration.k),
        "electron density error": _spread([reading.error_percent for _, reading in readings]),
        "with each material left out": _spread([reading.left_out_error_percent for _, reading in readings]),
    }
    rows = [
        (
            reading.insert.material.name,
            f"{scan.diameter_mm:.0f}",
            f"{reading.low_hu:.1f}",
            f"{reading.high_hu:.1f}",
            f"{reading.maps(calibration.spectral).effective_z:.2f}",
            f"{reading.insert.material.electron_density:.4f}",
            f"{reading.error_percent:+.2f}",
            f"{reading.left_out_error_percent:+.2f}",
        )
        for scan, reading in readings
    ]
    columns = ("insert", "phantom mm", "low HU", "high HU", "Z", "electron density", "error %", "left out %")
    return Summary(facts, columns, list(rows))


def _summarise_curve(curve: HuCurve) -> Summary:
    facts = {"source": curve.source, "SPR basis": _SPR_BASIS}
    if curve.k is None:
        points = [
            (f"{point.hu:.0f}", f"{point.density_g_cm3:.4f}", f"{point.spr:.4f}") for point in curve.points
        ]
        return Summary(facts, ("HU", "density g/cm3", "SPR"), list(points))
    facts |= {
        "k": _spelt(curve.k),
        "SPR error": _spread([reading.error_percent for reading in curve.readings]),
        "with each insert left out": _spread([reading.left_out_error_percent for reading in curve.readings]),
        "CT number error, left out": _spread(
            [reading.left_out_error_hu for reading in curve.readings], " HU"
        ),
    }
    rows = [
        (
            reading.material.name,
            f"{reading.hu:.1f}",
            f"{reading.spr:.4f}",
            f"{reading.error_percent:+.2f}",
            f"{reading.left_out_error_percent:+.2f}",
            f"{reading.left_out_error_hu:+.1f}",
        )
        for reading in curve.readings
    ]
    return Summary(facts, ("insert", "HU", "SPR", "error %", "left out %", "left out HU"), list(rows))


def _spelt(k: StoichiometricModel) -> str:
    return (
        f"photoelectric {k.k_photoelectric:.4g}, coherent {k.k_coherent:.4g}, incoherent {k.k_incoherent:.4g}"
    )


def _spread(errors: Sequence[float], unit: str = "%") -> str:
    rms = sqrt(sum(error**2 for error in errors) / len(errors))
    return f"RMS {rms:.2f}{unit}, worst {max(errors, key=abs):+.2f}{unit}"
