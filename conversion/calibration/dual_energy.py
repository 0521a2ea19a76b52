"""Fits a dual-energy calibration to phantom scans.

Each beam is a computed spectrum with two free figures: its filtration and its reading in water. Physics then
says how it hardens, so one phantom size calibrates all sizes. Phantoms of different sizes also measure how
much of that hardening the scanner's own corrections leave.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from conversion.calibration.documents import (
    CalibrationScan,
    DualEnergyCalibration,
    FittedReading,
    Reading,
    named_by_content,
)
from conversion.calibration.phantom import PhantomScan
from conversion.calibration.protocol import Protocol
from conversion.calibration.spectral import MONOENERGETIC_KEV, TYPICAL_PATH_MM, SpectralModel
from conversion.errors import InputError
from conversion.physics.material import ELECTRON_DENSITY_PER_G_CM3, partial_densities
from conversion.physics.spectra import Beam, beam_pair, monoenergetic_response
from conversion.physics.stoichiometric import StoichiometricModel
from conversion.physics.tissues import REFERENCE_TISSUES

LEAST_MATERIALS = 4
WORST_ERROR_PERCENT = 3.0
_LEAST_SEPARATION = 0.05
_LEAST_SIZE_STEP_MM = 50.0
_PATHS_MM = np.arange(0.0, 801.0, 40.0)
_KVP_RANGE = (70.0, 150.0)
_TWIN_BEAM_KVP = 120.0


def fit_dual_energy(scans: Sequence[PhantomScan]) -> DualEnergyCalibration:
    scans = sorted(scans, key=lambda scan: scan.diameter_mm)
    protocol = _one_protocol(scans)
    # The voltage only starts the fit, so an absent one may be taken as a twin beam's.
    low_kvp, high_kvp = (
        np.clip(beam.kvp or _TWIN_BEAM_KVP, *_KVP_RANGE) for beam in (protocol.low, protocol.high)
    )
    beams = beam_pair(float(low_kvp), float(high_kvp))
    if low_kvp > high_kvp:
        raise InputError(
            f"The low image has {low_kvp:g} kVp and the high {high_kvp:g}. Check the series' roles."
        )
    sizes_differ = scans[-1].diameter_mm - scans[0].diameter_mm >= _LEAST_SIZE_STEP_MM

    # The paths depend a little on the model that is fitted to them, so go round twice.
    spectral = spectral_model(*beams)
    for _ in range(2):
        by_scan = [scan.readings(spectral) for scan in scans]
        readings = [reading for each in by_scan for reading in each]
        _require_range(readings)
        spectral = _fit(beams, readings, sizes_differ)

    without = {
        name: _fit(beams, [each for each in readings if each.insert.material.name != name], sizes_differ)
        for name in {reading.insert.material.name for reading in readings}
    }
    monoenergetic = [each.maps(spectral).monoenergetic for each in readings]
    calibration = DualEnergyCalibration(
        name="unnamed",
        protocol=protocol,
        spectral=spectral,
        k=StoichiometricModel.fit(
            [reading.insert.material for reading in readings],
            np.round(1000 * (np.array(monoenergetic, float) - 1), 1),
        ),
        scans=tuple(
            _record(scan, each, spectral, without) for scan, each in zip(scans, by_scan, strict=True)
        ),
    )
    return named_by_content(
        calibration, f"{protocol.low.station or protocol.low.model} {protocol.low.kernel}"
    )


def spectral_model(
    low: Beam, high: Beam, *, hardening: float = 1.0, water_hu: tuple[float, float] = (0.0, 0.0)
) -> SpectralModel:
    """The slopes that best describe the reference tissues in these beams."""
    tissues = partial_densities(REFERENCE_TISSUES).T
    electron_densities = ELECTRON_DENSITY_PER_G_CM3 @ tissues
    excess = monoenergetic_response(MONOENERGETIC_KEV) @ tissues - electron_densities
    low_slopes, high_slopes = (
        (beam.response(_felt_mm(_PATHS_MM, hardening)) @ tissues - electron_densities)
        @ excess
        / (excess @ excess)
        for beam in (low, high)
    )
    return SpectralModel(
        paths_mm=tuple(_PATHS_MM.tolist()),
        low_slopes=tuple(low_slopes.round(4).tolist()),
        high_slopes=tuple(high_slopes.round(4).tolist()),
        low_water_hu=round(water_hu[0], 2),
        high_water_hu=round(water_hu[1], 2),
    )


def _felt_mm(paths_mm: NDArray[np.float64], hardening: float) -> NDArray[np.float64]:
    return (TYPICAL_PATH_MM + hardening * (paths_mm - TYPICAL_PATH_MM)).clip(min=0)


def _fit(beams: tuple[Beam, Beam], readings: Sequence[Reading], sizes_differ: bool) -> SpectralModel:
    partial = partial_densities([reading.insert.material for reading in readings])
    paths_mm = np.array([reading.path_mm for reading in readings])
    measured = np.array([(reading.low_hu, reading.high_hu) for reading in readings]).T
    # A maker's densities and compositions are less sure, in HU, for the denser inserts.
    sigmas_hu = 1.5 + 0.002 * abs(measured[1])

    def residuals(figures: NDArray[np.float64]) -> NDArray[np.float64]:
        tin_mm, water_hu, hardening = figures[:2], figures[2:4], figures[4]
        felt_mm = _felt_mm(paths_mm, hardening if sizes_differ else 1.0)
        predicted = [
            (beam.filtered("Sn", tin).response(felt_mm) * partial).sum(axis=1) * (1000 + water) - 1000
            for beam, tin, water in zip(beams, tin_mm, water_hu, strict=True)
        ]
        priors = [*(tin_mm / 0.5), *(water_hu / 5), (hardening - 1) / 0.3]
        return np.concatenate([((predicted - measured) / sigmas_hu).ravel(), priors])

    least_tin_mm = [-0.1 - dict(beam.filters).get("Sn", 0) for beam in beams]
    bounds = ([*least_tin_mm, -30, -30, 0], [3, 3, 30, 30, 1.5])
    figures = least_squares(
        residuals, [0, 0, 0, 0, 1], bounds=bounds, x_scale=[0.1, 0.1, 1, 1, 0.1]
    ).x.tolist()
    low, high = (beam.filtered("Sn", tin) for beam, tin in zip(beams, figures[:2], strict=True))
    try:
        return spectral_model(low, high, hardening=figures[4], water_hu=(figures[2], figures[3]))
    except ValueError as error:
        raise InputError(
            "The low and high images differ too little to serve at every size. Check the series' roles."
        ) from error


def _one_protocol(scans: Sequence[PhantomScan]) -> Protocol:
    protocol = Protocol.of(scans[0].low_info, scans[0].high_info)
    for scan in scans[1:]:
        if differences := protocol.differences(Protocol.of(scan.low_info, scan.high_info)):
            raise InputError(
                f"{scan.label} was not scanned like {scans[0].label}: {'; '.join(differences)}. "
                "Calibrate each protocol by itself."
            )
    return protocol


def _require_range(readings: Sequence[Reading]) -> None:
    materials = {reading.insert.material.name: reading.insert.material for reading in readings}
    if len(materials) < LEAST_MATERIALS or not any(each.is_bone for each in materials.values()):
        raise InputError(
            f"The tables list {', '.join(materials)}. A calibration needs at least {LEAST_MATERIALS} "
            "materials, one of them bone: add the missing ones."
        )
    bone = max(readings, key=lambda reading: reading.high_hu)
    if bone.low_hu - bone.high_hu < _LEAST_SEPARATION * bone.high_hu:
        raise InputError(
            f"{bone.insert.material.name!r} reads {bone.low_hu:.0f} HU in the low image and "
            f"{bone.high_hu:.0f} HU in the high, but bone must be clearly brighter in the low. "
            "Check that the two are not swapped or alike."
        )


def _record(
    scan: PhantomScan, readings: Sequence[Reading], spectral: SpectralModel, without: dict[str, SpectralModel]
) -> CalibrationScan:
    fitted = [
        FittedReading(
            **dict(reading),
            error_percent=reading.electron_density_error(spectral),
            left_out_error_percent=reading.electron_density_error(without[reading.insert.material.name]),
        )
        for reading in readings
    ]
    worst = max(fitted, key=lambda reading: abs(reading.error_percent))
    if abs(worst.error_percent) > WORST_ERROR_PERCENT:
        raise InputError(
            f"{scan.label}: the electron density of {worst.insert.material.name!r} is "
            f"{worst.error_percent:+.1f}% off its row in the table, and the limit is "
            f"{WORST_ERROR_PERCENT:g}%. Check its place, density and composition."
        )
    return CalibrationScan(
        diameter_mm=round(scan.diameter_mm),
        slice_count=len(scan.placement.slices),
        acquired_at=scan.low_info.acquired_at,
        scanner_software=scan.low_info.scanner.software,
        readings=tuple(sorted(fitted, key=lambda reading: (reading.high_hu, reading.low_hu))),
    )
