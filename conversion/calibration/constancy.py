"""Compares a new scan of the calibration phantom with the calibration."""

from pydantic import BaseModel

from conversion.calibration.documents import DualEnergyCalibration
from conversion.calibration.phantom import PhantomScan
from conversion.dicom.series import SeriesInfo
from conversion.errors import InputError
from conversion.volume import Volume

DRIFT_LIMIT_PERCENT = 1.0
_SAME_SIZE = 0.08


class InsertDrift(BaseModel, frozen=True):
    """Now minus then. Electron density is in percent of water's."""

    name: str
    low_hu: float
    high_hu: float
    electron_density_percent: float


class Constancy(BaseModel, frozen=True):
    calibration: str
    diameter_mm: float
    inserts: tuple[InsertDrift, ...]
    calibrated_software: str
    scanner_software: str

    @property
    def worst(self) -> InsertDrift:
        return max(self.inserts, key=lambda drift: abs(drift.electron_density_percent))

    @property
    def worst_drift_percent(self) -> float:
        return self.worst.electron_density_percent

    @property
    def software_changed(self) -> bool:
        return self.scanner_software != self.calibrated_software

    def problems(self, limit_percent: float) -> list[str]:
        """One sentence for each reason to raise an alert."""
        problems = []
        if abs(self.worst_drift_percent) > limit_percent:
            problems.append(
                f"The electron density of {self.worst.name!r} has drifted {self.worst_drift_percent:+.1f}% "
                f"from calibration {self.calibration}, and the limit is {limit_percent:g}%. "
                "Check the scanner."
            )
        if self.software_changed:
            problems.append(
                f"The scanner's software is {self.scanner_software!r}, and was {self.calibrated_software!r} "
                f"for calibration {self.calibration}. Calibrate again."
            )
        return problems


def measure_constancy(
    calibration: DualEnergyCalibration, low: Volume, high: Volume, low_info: SeriesInfo, high_info: SeriesInfo
) -> Constancy:
    """Finds which of the calibration's phantoms was scanned. Any other phantom or protocol is refused."""
    if mismatch := calibration.mismatch(low_info, high_info):
        raise InputError(f"{mismatch} Scan the phantom with the calibrated protocol.")
    refusals = []
    for then in calibration.scans:
        label = f"Against the {then.diameter_mm:.0f} mm phantom"
        try:
            scan = PhantomScan.locate(
                label, low, high, low_info, high_info, [each.insert for each in then.readings]
            )
        except InputError as error:
            refusals.append(str(error))
            continue
        if abs(scan.diameter_mm / then.diameter_mm - 1) > _SAME_SIZE:
            refusals.append(f"{label}: this one measures {scan.diameter_mm:.0f} mm.")
            continue
        drifts = (
            InsertDrift(
                name=old.insert.material.name,
                low_hu=round(new.low_hu - old.low_hu, 1),
                high_hu=round(new.high_hu - old.high_hu, 1),
                electron_density_percent=round(
                    new.electron_density_error(calibration.spectral) - old.error_percent, 2
                ),
            )
            for old, new in zip(then.readings, scan.readings(calibration.spectral), strict=True)
        )
        return Constancy(
            calibration=calibration.name,
            diameter_mm=then.diameter_mm,
            inserts=tuple(drifts),
            calibrated_software=then.scanner_software,
            scanner_software=low_info.scanner.software,
        )
    raise InputError(f"The scan shows no phantom of calibration {calibration.name}. {' '.join(refusals)}")
