"""The phantom scans over time."""

from sqlalchemy import select

from db.schema.constancy import ConstancyScan
from node.home import Home
from node.records import Record, timestamp


def list_constancy(home: Home, *, calibration: str = "", limit: int | None = None) -> list[Record]:
    """Newest first. `drift_percent` is that of the insert which has moved most, in percent of water."""
    query = select(ConstancyScan).order_by(ConstancyScan.scanned_at.desc(), ConstancyScan.id.desc())
    if calibration:
        query = query.filter_by(calibration_name=calibration)
    with home.reading() as session:
        return [_record(scan) for scan in session.scalars(query.limit(limit))]


def _record(scan: ConstancyScan) -> Record:
    from conversion.calibration.constancy import Constancy

    found = Constancy.model_validate(scan.constancy) if scan.constancy else None
    return {
        "scanned_at": timestamp(scan.scanned_at),
        "patient_id": scan.patient_id,
        "rule": scan.rule_name,
        "calibration": scan.calibration_name,
        "state": "queued" if scan.pending else "failed" if scan.problems else "passed",
        "drift_percent": found and found.worst_drift_percent,
        "worst_insert": found and found.worst.name,
        "limit_percent": scan.limit_percent,
        "software": found and found.scanner_software,
        "problems": scan.problems,
        "inserts": [insert.model_dump() for insert in found.inserts] if found else [],
    }
