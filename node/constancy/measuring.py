"""Has the worker measure a queued phantom scan, and raises its alerts."""

from dataclasses import dataclass

from sqlalchemy import select

from conversion.calibration.constancy import Constancy, measure_constancy
from conversion.calibration.documents import DualEnergyCalibration
from conversion.dicom.choice import stacks_by_role
from conversion.dicom.pixels import load_volume
from conversion.dicom.stack import Stack
from conversion.errors import InputError
from conversion.progress import Progress, no_progress
from conversion.terms import Role
from db.schema.constancy import ConstancyScan
from db.schema.images import StoredVolume
from node.alerts import AlertKind, raise_alert, withdraw_alerts
from node.commissioning.calibrations import calibration_for, find_dual_energy
from node.home import Home
from node.matching.volumes import whole_stack
from node.work.process import CrashError, WorkerProcess
from node.work.tasks import Pipeline


@dataclass(frozen=True)
class _Measurement:
    calibration: DualEnergyCalibration
    low: Stack
    high: Stack

    def run(self, pipeline: Pipeline, progress: Progress) -> Constancy:
        low, high = self.low, self.high
        return measure_constancy(self.calibration, load_volume(low), load_volume(high), low.info, high.info)


def measure_scan(home: Home, worker: WorkerProcess, scan: ConstancyScan) -> None:
    """A scan that cannot be measured raises an alert too: it may be a patient's, under a phantom's ID."""
    try:
        found = worker.run(
            _measurement(home, scan), no_progress, timeout_s=home.settings.processing.timeout_s
        )
        constancy, problems = found, found.problems(scan.limit_percent)
    except (InputError, CrashError) as error:
        constancy, problems = None, [f"It was not measured: {str(error).rstrip('.')}. Then send it again."]
    with home.session() as session:
        stored = session.get(ConstancyScan, scan.id)
        if stored is None or stored.fingerprint != scan.fingerprint:
            return
        if stored.constancy is None:
            # What kept it from being measured has passed, or is said again below.
            withdraw_alerts(session, _messages(stored))
        stored.pending, stored.problems = False, problems
        if constancy:
            stored.constancy, stored.calibration_name = constancy.model_dump(), constancy.calibration
        for message in _messages(stored):
            raise_alert(session, AlertKind.CONSTANCY, message)


def _messages(scan: ConstancyScan) -> list[str]:
    subject = f"Phantom {scan.patient_id!r}, scanned {scan.scanned_at.astimezone():%Y-%m-%d}."
    return [f"{subject} {problem}" for problem in scan.problems]


def _measurement(home: Home, scan: ConstancyScan) -> _Measurement:
    with home.reading() as session:
        rows = session.scalars(select(StoredVolume).filter_by(patient_id=scan.patient_id)).all()
        stacks = [whole_stack(home, row) for row in rows if row.stack["info"]["frame_uid"] == scan.frame_uid]
    low, high = stacks_by_role(stacks, (Role.CT_LOW, Role.CT_HIGH)).values()
    if scan.calibration_name:
        return _Measurement(find_dual_energy(home, scan.calibration_name), low, high)
    return _Measurement(calibration_for(home, low.info, high.info), low, high)
