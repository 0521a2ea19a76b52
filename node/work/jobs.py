"""Gathers what the pipeline needs for a case."""

from collections.abc import Mapping

from conversion.calibration.documents import DualEnergyCalibration, HuCurve
from conversion.dicom.stack import Stack
from conversion.errors import InputError
from conversion.terms import Role
from db.schema.cases import Case
from node.commissioning.calibrations import calibration_for, find_calibration, find_curve
from node.commissioning.models import find_model
from node.home import Home
from node.matching.rule import Rule
from node.pipeline.job import Job


def build_job(home: Home, case: Case, stacks: Mapping[Role, Stack]) -> Job:
    """A missing model or calibration is an `InputError`, which holds the case."""
    rule = Rule.model_validate(case.rule)
    model = find_model(home, case.model_name, rule.product)
    named = find_calibration(home, rule.calibration) if rule.calibration else None

    calibration = None
    if Role.CT_LOW in stacks and Role.CT_HIGH in stacks:
        pair = stacks[Role.CT_LOW].info, stacks[Role.CT_HIGH].info
        calibration = named if isinstance(named, DualEnergyCalibration) else calibration_for(home, *pair)
        if mismatch := calibration.mismatch(*pair):
            raise InputError(f"{mismatch} Give the rule {rule.name!r} another --calibration.")

    curve = named if isinstance(named, HuCurve) else None
    if curve is None and model.card.hu_curve:
        curve = find_curve(home, model.card.hu_curve)

    used = (line for line in case.explanations if line["used"])
    return Job(
        product=rule.product,
        stacks=stacks,
        model=model,
        calibration=calibration,
        hu_curve=curve,
        limits=home.settings.checks,
        notes=tuple(case.notes),
        matching=tuple(f"{line['description']!r} is used: {line['reason']}." for line in used),
    )
