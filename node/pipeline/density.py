"""The density product: register, infer, check."""

from collections.abc import Mapping

from conversion.checks.check import Check
from conversion.checks.geometry import check_coverage, check_distortion_correction, check_registration
from conversion.checks.mr_content import check_fat_water, check_gas_on_dixon
from conversion.checks.plausibility import check_against_empirical
from conversion.progress import Progress
from conversion.protons.beam import Beam
from conversion.protons.medium import Medium
from conversion.protons.ranges import spot_ranges
from conversion.registration.acquisitions import by_role, register_acquisitions
from conversion.registration.transform import Registration
from conversion.terms import Quantity, Role
from conversion.volume import Volume
from models.density.architectures import MR_ROLES
from models.density.inference import predict_density
from models.density.mr import warp_mr
from models.density.scanner_maps import require_80_kev
from node.pipeline.findings import Findings
from node.pipeline.job import Job
from node.pipeline.ranges import range_map
from node.pipeline.survey import SURVEY_MM, CtSurvey


def make_density(job: Job, volumes: Mapping[Role, Volume], progress: Progress) -> Findings:
    require_80_kev(job.stacks)
    survey = CtSurvey(job, volumes)
    registrations = register_acquisitions(job.stacks, volumes, survey.role, progress)
    mr_from_ct = by_role(registrations)
    prediction = predict_density(job.model, volumes, job.dual_energy_calibration(), mr_from_ct, progress)

    progress("checking", 0)
    checks = [check for found in registrations.values() for check in check_registration(found, job.limits)]
    if mr_from_ct:
        checks += _mr_checks(job, volumes, mr_from_ct, survey)
    checks += survey.checks()
    if survey.spectral is not None:
        density = Quantity.DENSITY.physical(prediction.maps[Quantity.DENSITY].pooled(SURVEY_MM).voxels)
        checks.append(
            check_against_empirical(density, survey.spectral.electron_density, survey.body, job.limits)
        )
    notes = list(prediction.notes)
    if survey.metal_ml:
        notes.append(f"{survey.metal_ml:.2g} ml of metal has titanium's values: override it in the plan.")
    return Findings(
        maps=prediction.maps,
        checks=checks,
        notes=notes,
        registrations=registrations,
        range_map=range_map(spot_ranges(Medium.from_stored_spr(prediction.maps[Quantity.SPR]), Beam())),
    )


def _mr_checks(
    job: Job, volumes: Mapping[Role, Volume], mr_from_ct: Mapping[Role, Registration], survey: CtSurvey
) -> list[Check]:
    pooled = {role: volumes[role].pooled(SURVEY_MM / 2) for role in MR_ROLES}
    warped = warp_mr(pooled, mr_from_ct, survey.ct.grid)
    (water, fat, _), covered = warped.voxels, warped.covered
    return [
        check_coverage(survey.body, covered, job.limits),
        check_distortion_correction((job.stacks[role] for role in mr_from_ct), job.limits),
        check_fat_water(water, fat, survey.ct, survey.body & covered, job.limits),
        check_gas_on_dixon(water + fat, survey.ct, survey.body & covered, job.limits),
    ]
