"""The synthetic CT product: infer, check, and compare with the patient's own CT where there is one."""

from collections.abc import Mapping

import numpy as np

from conversion.body import mr_body
from conversion.checks.check import Check
from conversion.checks.geometry import check_distortion_correction, check_registration, check_truncation
from conversion.checks.mr_content import check_fat_water_alone, check_gas_on_sct
from conversion.checks.plausibility import check_against_bulk
from conversion.errors import InputError
from conversion.progress import Progress
from conversion.registration.warp import warp
from conversion.terms import Quantity, Role
from conversion.volume import Volume
from models.sct.inference import predict_sct
from models.sct.scope import check_scope
from node.pipeline.alignment import mr_acquisitions, register_acquisitions
from node.pipeline.findings import Findings
from node.pipeline.job import Job
from node.pipeline.survey import SURVEY_MM, CtSurvey

_NO_COUCH = "An sCT shows no couch, mask or other device."


def make_sct(job: Job, volumes: Mapping[Role, Volume], progress: Progress) -> Findings:
    if len(mr_acquisitions(job.stacks)) > 1:
        labels = "; ".join(job.stacks[role].label for role in job.model.card.roles)
        raise InputError(
            f"These lie in different frames of reference: {labels}. Give the series of one scan."
        )
    prediction = predict_sct(job.model, volumes, progress)

    progress("checking", 0)
    sct = prediction.maps[Quantity.SCT]
    checks = [
        check_scope(job.model, job.stacks, prediction),
        *_mr_checks(job, volumes),
        check_against_bulk(sct, prediction.mr.body, job.limits),
    ]
    findings = Findings(maps=prediction.maps, checks=checks, notes=[*prediction.notes, _NO_COUCH])
    if not all(role.is_mr for role in volumes):
        _compare_with_ct(job, volumes, findings, progress)
    return findings


def _mr_checks(job: Job, volumes: Mapping[Role, Volume]) -> list[Check]:
    """On the MR as scanned, since the edge that cuts the body may be oblique."""
    roles = job.model.card.roles
    grid = volumes[roles[0]].pooled(SURVEY_MM).grid
    channels = {role: volumes[role].pooled(SURVEY_MM).resampled(grid, outside=0) for role in roles}
    body = mr_body(Volume(np.sum([channel.voxels for channel in channels.values()], axis=0), grid))
    checks = [
        check_truncation(Volume(body, grid), job.limits, modality="MR"),
        check_distortion_correction((job.stacks[role] for role in roles), job.limits),
    ]
    if {Role.MR_DIXON_WATER, Role.MR_DIXON_FAT} <= set(roles):
        water, fat = channels[Role.MR_DIXON_WATER], channels[Role.MR_DIXON_FAT]
        checks.append(check_fat_water_alone(water, fat, body, job.limits))
    return checks


def _compare_with_ct(
    job: Job, volumes: Mapping[Role, Volume], findings: Findings, progress: Progress
) -> None:
    survey = CtSurvey(job, volumes)
    findings.registrations = register_acquisitions(job.stacks, volumes, survey.role, progress)
    (mr_from_ct,) = findings.registrations.values()
    sct = warp([findings.maps[Quantity.SCT]], mr_from_ct, survey.ct.grid)
    findings.checks += [
        *check_registration(mr_from_ct, job.limits),
        *survey.checks(),
        check_gas_on_sct(sct.voxels[0], survey.ct, survey.body & sct.covered, job.limits),
    ]
