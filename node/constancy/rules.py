"""Keeps the QA rules, which say under which patient IDs the phantom is scanned."""

from collections.abc import Mapping

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from conversion.errors import InputError
from db.schema.constancy import ConstancyScan, QaRule
from db.schema.images import StoredVolume
from node.audit import Signature, audit
from node.home import Home
from node.matching.cases import match_patient
from node.matching.rule import fits
from node.records import Record
from node.validation import Name, validated


class _Definition(BaseModel, extra="forbid", allow_inf_nan=False):
    name: Name
    patient_pattern: Name
    calibration_name: str = ""
    limit_percent: float | None = Field(None, gt=0, le=100)


def add_qa_rule(home: Home, fields: Mapping[str, object], signature: Signature) -> None:
    """It applies to the scans that are already stored too. Without a calibration, each finds its own."""
    from conversion.calibration.constancy import DRIFT_LIMIT_PERCENT
    from node.commissioning.calibrations import find_dual_energy

    rule = validated(_Definition, fields, subject="The QA rule")
    rule.limit_percent = rule.limit_percent or DRIFT_LIMIT_PERCENT
    if not rule.patient_pattern.strip("*?"):
        raise InputError(
            f"The pattern {rule.patient_pattern!r} would take patients for phantoms. Give one such as 'QA-*'."
        )
    if rule.calibration_name:
        find_dual_energy(home, rule.calibration_name)
    with home.session() as session:
        if session.scalar(select(QaRule).filter_by(name=rule.name)):
            raise InputError(
                f"There is already a QA rule named {rule.name!r}. Remove it, or use another name."
            )
        session.add(QaRule(**rule.model_dump()))
        audit(session, signature, "add", f"qa {rule.name}", rule=rule.model_dump())
        _match_again(home, session, rule.patient_pattern)


def remove_qa_rule(home: Home, name: str, signature: Signature) -> None:
    """Its trend stays. Scans in which it found no phantom are matched as patients'."""
    with home.session() as session:
        if (rule := session.scalar(select(QaRule).filter_by(name=name))) is None:
            raise InputError(f"There is no QA rule named {name!r}. See `rhonode qa list`.")
        for scan in session.scalars(select(ConstancyScan).filter_by(rule_name=name)).all():
            if not (scan.constancy or scan.pending):
                session.delete(scan)
        session.delete(rule)
        audit(session, signature, "remove", f"qa {name}")
        _match_again(home, session, rule.patient_pattern)


def list_qa_rules(home: Home) -> list[Record]:
    with home.reading() as session:
        return [
            {
                "name": rule.name,
                "patient_id": rule.patient_pattern,
                "calibration": rule.calibration_name,
                "limit_percent": rule.limit_percent,
            }
            for rule in session.scalars(select(QaRule).order_by(QaRule.name))
        ]


def _match_again(home: Home, session: Session, pattern: str) -> None:
    """At once, so that a phantom's queued case never starts."""
    for patient_id in session.scalars(select(StoredVolume.patient_id).distinct()).all():
        if fits((pattern,), patient_id):
            match_patient(home, session, patient_id)
