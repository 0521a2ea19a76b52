"""Which scans are of a phantom, and how each compared with its calibration."""

from datetime import datetime

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from db.schema.base import Document, Table


class QaRule(Table):
    """A patient whose ID fits `patient_pattern` is a phantom."""

    __tablename__ = "qa_rules"

    name: Mapped[str] = mapped_column(unique=True)
    patient_pattern: Mapped[str]
    calibration_name: Mapped[str]
    limit_percent: Mapped[float]


class ConstancyScan(Table):
    """One acquisition of a phantom. `constancy` is None until it has been measured, and if it cannot be."""

    __tablename__ = "constancy_scans"
    __table_args__ = (UniqueConstraint("patient_id", "frame_uid"),)

    patient_id: Mapped[str]
    frame_uid: Mapped[str]
    rule_name: Mapped[str]
    calibration_name: Mapped[str]
    limit_percent: Mapped[float]
    scanned_at: Mapped[datetime]
    fingerprint: Mapped[str]
    pending: Mapped[bool] = mapped_column(index=True)
    constancy: Mapped[Document | None]
    problems: Mapped[list[str]]
