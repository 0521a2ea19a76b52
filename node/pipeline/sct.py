"""The synthetic CT product: infer, check, and compare with the patient's own CT where there is one."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

import numpy as np

from conversion.body import mr_body
from conversion.checks.check import Check
from conversion.checks.geometry import check_distortion_correction, check_registration, check_truncation
from conversion.checks.mr_content import check_fat_water_alone, check_gas_on_sct
from conversion.checks.plausibility import check_against_bulk, check_range
from conversion.progress import Progress
from conversion.protons.beam import Beam
from conversion.protons.medium import Medium
from conversion.protons.ranges import spot_ranges
from conversion.registration.acquisitions import register_acquisitions
from conversion.registration.transform import Registration
from conversion.registration.warp import warp
from conversion.terms import Quantity, Role
from conversion.volume import Volume
from models.bundle import SHIPPED_MODELS, open_bundle
from models.density.inference import predict_density
from models.sct.inference import predict_sct
from models.sct.range_uncertainty import range_sigma_mm
from models.sct.scope import check_scope, require_one_frame
from node.pipeline.findings import Findings
from node.pipeline.job import Job
from node.pipeline.ranges import compare_with_reference, range_map
from node.pipeline.survey import CtSurvey

_NO_COUCH = "An sCT shows no couch, mask or other device."
_NO_CURVE = "Range needs an HU curve, and none is named: give --calibration."
_REFERENCE_MODEL = "tissue-de"


def make_sct(job: Job, volumes: Mapping[Role, Volume], progress: Progress) -> Findings:
    require_one_frame(job.stacks)
    prediction = predict_sct(job.model, volumes, progress)

    progress("checking", 0)
    sct = prediction.maps[Quantity.SCT]
    checks = [
        check_scope(job.model, job.stacks, prediction),
        *_mr_checks(job, volumes),
        check_against_bulk(sct, prediction.mr.body, job.limits),
    ]
    findings = Findings(maps=prediction.maps, checks=checks, notes=[*prediction.notes, _NO_COUCH])
    medium = Medium.from_hu(sct, job.hu_curve) if job.hu_curve else None
    beam, difference_mm = Beam(), None
    if not all(role.is_mr for role in volumes):
        survey = CtSurvey(job, volumes)
        findings.registrations = register_acquisitions(job.stacks, volumes, survey.role, progress)
        (mr_from_ct,) = findings.registrations.values()
        checks += _ct_checks(job, sct, survey, mr_from_ct)
        if medium is None:
            checks.append(Check(name="range", passed=False, reason=_NO_CURVE))
        else:
            name, reference = _reference(job, volumes, medium, progress)
            difference_mm, isocentre_mm = compare_with_reference(medium, reference, mr_from_ct)
            checks.append(check_range(difference_mm, name, job.limits))
            beam = Beam(isocentre_mm=isocentre_mm)
    if medium is None:
        findings.notes.append(_NO_CURVE)
    else:
        ranges = spot_ranges(medium, beam)
        sigma_mm = range_sigma_mm(job.model, prediction, ranges, medium)
        findings.range_map = range_map(ranges, sigma_mm=sigma_mm, difference_mm=difference_mm)
    return findings


def _mr_checks(job: Job, volumes: Mapping[Role, Volume]) -> list[Check]:
    """On the MR as scanned, since the edge that cuts the body may be oblique."""
    roles = job.model.card.roles
    grid = volumes[roles[0]].grid
    channels = {role: volumes[role].resampled(grid, outside=0) for role in roles}
    body = mr_body(Volume(reduce(np.add, (channel.voxels for channel in channels.values())), grid))
    checks = [
        check_truncation(Volume(body, grid), job.limits, modality="MR"),
        check_distortion_correction((job.stacks[role] for role in roles), job.limits),
    ]
    if {Role.MR_DIXON_WATER, Role.MR_DIXON_FAT} <= set(roles):
        water, fat = channels[Role.MR_DIXON_WATER], channels[Role.MR_DIXON_FAT]
        checks.append(check_fat_water_alone(water, fat, body, job.limits))
    return checks


def _ct_checks(job: Job, sct: Volume, survey: CtSurvey, mr_from_ct: Registration) -> list[Check]:
    on_ct = warp([sct], mr_from_ct, survey.ct.grid)
    return [
        *check_registration(mr_from_ct, job.limits),
        *survey.checks(),
        check_gas_on_sct(on_ct.voxels[0], survey.ct, survey.body & on_ct.covered, job.limits),
    ]


def _reference(
    job: Job, volumes: Mapping[Role, Volume], sct: Medium, progress: Progress
) -> tuple[str, Medium]:
    """The patient's CT on the sCT's own curve, or the SPR of their twin-beam pair, with its name."""
    if Role.CT in volumes:
        return "CT", replace(sct, volume=volumes[Role.CT])
    pair = {role: volumes[role] for role in (Role.CT_LOW, Role.CT_HIGH)}
    model = open_bundle(SHIPPED_MODELS / _REFERENCE_MODEL)
    spr = predict_density(model, pair, job.dual_energy_calibration(), {}, progress).maps[Quantity.SPR]
    return "dual-energy CT", Medium.from_stored_spr(spr)
