"""Cases, their results and the deliveries of those. Only `db.moves` changes a phase or a state."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from db.schema.base import NUMBERS_NOT_REUSED, Document, Table, now
from db.schema.site import Destination
from db.states import CaseState, DeliveryState, Phase


class Case(Table):
    """One rule applied to one acquisition, the one whose frame the product lies in.

    `state` and `reason` are derived, and stored so that a worklist reads this table alone.
    `inputs` maps roles to volume numbers, and `fingerprint` covers their slices.
    `rerun` asks for a new result even if the inputs are those of the last.
    """

    __tablename__ = "cases"
    __table_args__ = (
        UniqueConstraint("patient_id", "issuer", "frame_uid", "rule_name"),
        Index(None, "state", "id"),
        NUMBERS_NOT_REUSED,
    )

    patient_id: Mapped[str]
    issuer: Mapped[str]
    frame_uid: Mapped[str]
    rule_name: Mapped[str]
    patient_name: Mapped[str]
    product: Mapped[str]
    rule: Mapped[Document]
    priority: Mapped[int]
    created_at: Mapped[datetime] = mapped_column(default=now)

    phase: Mapped[Phase]
    state: Mapped[CaseState]
    reason: Mapped[str]
    state_since: Mapped[datetime] = mapped_column(default=now)

    chosen: Mapped[list[int]] = mapped_column(default=list)
    passed_over: Mapped[list[int]] = mapped_column(default=list)
    explanations: Mapped[list[Document]] = mapped_column(default=list, deferred=True)
    inputs: Mapped[Document] = mapped_column(default=dict)
    fingerprint: Mapped[str] = mapped_column(default="")
    model_name: Mapped[str] = mapped_column(default="")
    notes: Mapped[list[str]] = mapped_column(default=list)

    attempts: Mapped[int] = mapped_column(default=0)
    rerun: Mapped[bool] = mapped_column(default=False)
    stage: Mapped[str] = mapped_column(default="")
    stage_done: Mapped[float] = mapped_column(default=0.0)

    results: Mapped[list["StoredResult"]] = relationship(
        back_populates="case", order_by="StoredResult.version"
    )

    @property
    def deliveries(self) -> list["Delivery"]:
        """Those of the newest result."""
        return self.results[-1].deliveries if self.results else []


class StoredResult(Table):
    """One version of a case's result. A trigger refuses to change these rows."""

    __tablename__ = "results"
    __table_args__ = (UniqueConstraint("case_id", "version"),)

    case_id: Mapped[int] = mapped_column(ForeignKey("cases.id"))
    version: Mapped[int]
    created_at: Mapped[datetime] = mapped_column(default=now)
    folder: Mapped[str]
    inputs: Mapped[Document]
    fingerprint: Mapped[str]
    last_slice_at: Mapped[datetime]
    model_name: Mapped[str] = mapped_column(index=True)
    model_hash: Mapped[str]
    calibration_name: Mapped[str] = mapped_column(index=True)
    calibration_hash: Mapped[str]
    checks: Mapped[list[Document]]
    notes: Mapped[list[str]]

    case: Mapped[Case] = relationship(back_populates="results")
    deliveries: Mapped[list["Delivery"]] = relationship(back_populates="result", order_by="Delivery.id")


class Delivery(Table):
    """One result on its way to one destination.

    Its files are written once, so every retry sends the same UIDs. The first `files_done` need no resending.
    `started_at` is set before the first byte leaves: from then on the destination may hold part of it.
    `transactions` are the UIDs of the requests for storage commitment that await a report.
    """

    __tablename__ = "deliveries"
    __table_args__ = (UniqueConstraint("result_id", "destination_id"), Index(None, "state", "destination_id"))

    result_id: Mapped[int] = mapped_column(ForeignKey("results.id"))
    destination_id: Mapped[int] = mapped_column(ForeignKey("destinations.id"))
    state: Mapped[DeliveryState]
    reason: Mapped[str]
    clinical: Mapped[bool] = mapped_column(default=False)
    format: Mapped[str] = mapped_column(default="")
    files: Mapped[list[str]] = mapped_column(default=list, deferred=True)
    file_count: Mapped[int] = mapped_column(default=0)
    files_done: Mapped[int] = mapped_column(default=0)
    remarks: Mapped[list[str]] = mapped_column(default=list)
    transactions: Mapped[list[str]] = mapped_column(default=list)
    attempts: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[datetime] = mapped_column(default=now)
    started_at: Mapped[datetime | None]
    delivered_at: Mapped[datetime | None]

    result: Mapped[StoredResult] = relationship(back_populates="deliveries")
    destination: Mapped[Destination] = relationship()
