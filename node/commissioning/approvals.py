"""A site's word that a model or a calibration is fit for clinical use."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from db.schema.site import Approval
from node.audit import Signature, audit
from node.home import Home
from node.records import Record, timestamp


def find_approval(session: Session, content_hash: str) -> Approval | None:
    return session.scalar(select(Approval).where(Approval.hash == content_hash))


def approve(home: Home, subject: str, content_hash: str, signature: Signature) -> None:
    with home.session() as session:
        if find_approval(session, content_hash) is None:
            session.add(Approval(hash=content_hash, approved_by=signature.by))
        audit(session, signature, "approve", subject, hash=content_hash)


def approval_record(session: Session, content_hash: str) -> Record:
    approval = find_approval(session, content_hash)
    return {
        "approved": approval is not None,
        "approved_by": approval.approved_by if approval else None,
        "approved_at": timestamp(approval.approved_at) if approval else None,
    }
