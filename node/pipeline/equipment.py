"""Finds, in a node's home, the calibrations and limits that a job needs."""

from collections.abc import Mapping

from conversion.calibration.documents import DualEnergyCalibration, HuCurve
from conversion.dicom.stack import Stack
from conversion.errors import InputError
from conversion.terms import Product, Role
from models.bundle import Bundle
from node.commissioning.approvals import find_approval
from node.commissioning.calibrations import calibration_for, calibration_hash, find_calibration, find_curve
from node.home import Home
from node.pipeline.job import Job


def equipped_job(
    home: Home, model: Bundle, stacks: Mapping[Role, Stack], calibration_name: str | None
) -> Job:
    """The name may be that of a dual-energy calibration or of an HU curve."""
    named = find_calibration(home, calibration_name) if calibration_name else None
    calibration = None
    if Role.CT_LOW in stacks and Role.CT_HIGH in stacks:
        pair = stacks[Role.CT_LOW].info, stacks[Role.CT_HIGH].info
        calibration = named if isinstance(named, DualEnergyCalibration) else calibration_for(home, *pair)
    curve = named if isinstance(named, HuCurve) else None
    if (
        named is not None
        and named is not calibration
        and (curve is None or model.card.product is Product.DENSITY)
    ):
        raise InputError(
            f"{named.name!r} is of the kind {named.kind}, which {model.card.name} cannot use on "
            "these series. Name another from `rhonode calibration list`."
        )
    if curve is None and model.card.hu_curve:
        curve = find_curve(home, model.card.hu_curve)
    return Job(
        stacks=stacks,
        model=model,
        calibration=calibration,
        hu_curve=curve,
        limits=home.settings.checks,
    )


def is_approved(home: Home, job: Job) -> bool:
    """Whether the site has approved the job's model and its dual-energy calibration."""
    hashes = [job.model.hash, *([calibration_hash(home, job.calibration)] if job.calibration else [])]
    with home.reading() as session:
        return all(find_approval(session, content_hash) for content_hash in hashes)
