"""The site's calibrations, and the shipped curves."""

from hashlib import sha256

from sqlalchemy import select
from sqlalchemy.orm import Session

from conversion.calibration.documents import (
    CALIBRATION_ADAPTER,
    Calibration,
    DualEnergyCalibration,
    HuCurve,
    shipped_curves,
)
from conversion.dicom.series import SeriesInfo
from conversion.errors import InputError
from db.schema.site import StoredCalibration
from node.audit import Signature, audit
from node.commissioning.approvals import approval_record, approve, find_approval
from node.home import Home
from node.records import Record, timestamp


def store_calibration(home: Home, calibration: Calibration) -> None:
    """Storing the same calibration again changes nothing."""
    name, document = calibration.name, calibration.model_dump_json()
    if name in shipped_curves():
        raise InputError(f"{name!r} is the name of a shipped curve. Give this calibration another name.")
    content_hash = sha256(document.encode()).hexdigest()
    with home.session() as session:
        if stored := _in_use(session).get(name):
            if _document(stored) == calibration:
                return
            raise InputError(
                f"Another calibration is named {name!r}. Give --name, or run `rhonode calibration remove`."
            )
        session.add(StoredCalibration(name=name, hash=content_hash, document_json=document))
        audit(session, Signature.of_login(), "add", f"calibration {name}", hash=content_hash)


def remove_calibration(home: Home, name: str, signature: Signature) -> None:
    with home.session() as session:
        _stored(session, name).removed = True
        audit(session, signature, "remove", f"calibration {name}")


def approve_calibration(home: Home, name: str, signature: Signature) -> None:
    with home.reading() as session:
        content_hash = _stored(session, name).hash
    approve(home, f"calibration {name}", content_hash, signature)


def find_calibration(home: Home, name: str) -> Calibration:
    if curve := shipped_curves().get(name):
        return curve
    with home.reading() as session:
        return _document(_stored(session, name))


def find_curve(home: Home, name: str) -> HuCurve:
    calibration = find_calibration(home, name)
    if not isinstance(calibration, HuCurve):
        raise InputError(
            f"{name!r} is a dual-energy calibration, not an HU curve. See `rhonode calibration list`."
        )
    return calibration


def find_dual_energy(home: Home, name: str) -> DualEnergyCalibration:
    calibration = find_calibration(home, name)
    if not isinstance(calibration, DualEnergyCalibration):
        raise InputError(
            f"{name!r} is an HU curve, not a dual-energy calibration. See `rhonode calibration list`."
        )
    return calibration


def calibration_for(home: Home, low_info: SeriesInfo, high_info: SeriesInfo) -> DualEnergyCalibration:
    """The one calibration made for this scanner and protocol. Of several, the only approved one."""
    fitting, approved, mismatches = [], [], []
    with home.reading() as session:
        for stored in _in_use(session).values():
            calibration = _document(stored)
            if not isinstance(calibration, DualEnergyCalibration):
                continue
            if mismatch := calibration.mismatch(low_info, high_info):
                mismatches.append(f" {mismatch}")
                continue
            fitting.append(calibration)
            if find_approval(session, stored.hash):
                approved.append(calibration)
    candidates = approved or fitting
    if not candidates:
        scanner = low_info.scanner
        raise InputError(
            f"No calibration fits the scanner {f'{scanner.manufacturer} {scanner.model}'.strip()!r}."
            f"{''.join(mismatches)} Scan the phantom with this protocol and run `rhonode calibrate`."
        )
    if len(candidates) > 1:
        raise InputError(
            f"Several calibrations fit this scan: {', '.join(one.name for one in candidates)}. "
            "Name one with --calibration, or run `rhonode calibration remove` on the others."
        )
    return candidates[0]


def calibration_hash(home: Home, calibration: Calibration) -> str:
    """The hash that this very content was stored under. A later release may spell its JSON differently."""
    query = select(StoredCalibration).where(StoredCalibration.name == calibration.name)
    with home.reading() as session:
        rows = session.scalars(query.order_by(StoredCalibration.id.desc()))
        return next(row.hash for row in rows if _document(row) == calibration)


def list_calibrations(home: Home) -> list[Record]:
    with home.reading() as session:
        own = [
            _record(_document(stored), timestamp(stored.created_at)) | approval_record(session, stored.hash)
            for stored in _in_use(session).values()
        ]
        return own + [
            _record(curve, None) | approval_record(session, "") for curve in shipped_curves().values()
        ]


def describe_calibration(home: Home, name: str) -> tuple[Calibration, Record]:
    """With its line of the listing."""
    return find_calibration(home, name), next(one for one in list_calibrations(home) if one["name"] == name)


def _record(calibration: Calibration, stored_at: str | None) -> Record:
    return {
        "name": calibration.name,
        "kind": calibration.kind,
        "shipped": not stored_at,
        "stored_at": stored_at,
    }


def _document(stored: StoredCalibration) -> Calibration:
    return CALIBRATION_ADAPTER.validate_json(stored.document_json)


def _in_use(session: Session) -> dict[str, StoredCalibration]:
    query = select(StoredCalibration).where(~StoredCalibration.removed).order_by(StoredCalibration.name)
    return {stored.name: stored for stored in session.scalars(query)}


def _stored(session: Session, name: str) -> StoredCalibration:
    in_use = _in_use(session)
    if name not in in_use:
        raise InputError(
            f"This site has no calibration named {name!r}. It has: {', '.join(in_use) or 'none'}. "
            "Make one with `rhonode calibrate`."
        )
    return in_use[name]
