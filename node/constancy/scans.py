"""Tells phantoms from patients, and queues each phantom acquisition to be measured."""

from collections.abc import Sequence
from hashlib import sha256

from sqlalchemy import select
from sqlalchemy.orm import Session

from db.schema.constancy import ConstancyScan, QaRule
from node.matching.rule import fits
from node.matching.volumes import ReceivedVolume


def qa_rule_for(session: Session, patient_id: str) -> QaRule | None:
    rules = session.scalars(select(QaRule).order_by(QaRule.name)).all()
    return next((rule for rule in rules if fits((rule.patient_pattern,), patient_id)), None)


def phantom_frames(session: Session, patient_id: str) -> set[str]:
    """The frames in which a phantom has been found. They stay phantoms if their QA rule goes."""
    scans = session.scalars(select(ConstancyScan).filter_by(patient_id=patient_id))
    return {scan.frame_uid for scan in scans if scan.constancy}


def queue_scans(session: Session, rule: QaRule, patient_id: str, volumes: Sequence[ReceivedVolume]) -> None:
    """An acquisition is measured again when any of it is sent again or given another role."""
    by_frame: dict[str, list[ReceivedVolume]] = {}
    for volume in volumes:
        if volume.role:
            by_frame.setdefault(volume.stack.info.frame_uid, []).append(volume)
    known = {
        scan.frame_uid: scan
        for scan in session.scalars(select(ConstancyScan).filter_by(patient_id=patient_id))
    }
    for frame_uid, members in by_frame.items():
        content = " ".join(f"{one.number} {one.role} {one.received_at}" for one in members)
        fingerprint = sha256(content.encode()).hexdigest()
        scan = known.get(frame_uid) or ConstancyScan(patient_id=patient_id, frame_uid=frame_uid, problems=[])
        if scan.fingerprint != fingerprint:
            scan.fingerprint, scan.pending, scan.rule_name = fingerprint, True, rule.name
            scan.calibration_name, scan.limit_percent = rule.calibration_name, rule.limit_percent
            scan.scanned_at = (members[0].stack.info.acquired_at or members[0].received_at).astimezone()
            session.add(scan)
