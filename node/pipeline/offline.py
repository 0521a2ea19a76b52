"""The pipeline on folders, with no node running."""

from collections.abc import Sequence
from pathlib import Path

from conversion.dicom.choice import stacks_by_role
from conversion.dicom.folders import find_stacks
from conversion.progress import Progress
from conversion.terms import ExportFormat, Product
from models.density.architectures import SCANNER_MAP_ROLES
from node.commissioning.models import default_model, find_model
from node.home import Home
from node.matching.plan import reference_roles
from node.out_folder import empty_out_folder
from node.pipeline.equipment import equipped_job, is_approved
from node.pipeline.export import export_map, export_registrations
from node.pipeline.job import Job
from node.pipeline.result import save_report
from node.pipeline.summary import ResultSummary


def folder_job(
    home: Home,
    product: Product,
    paths: Sequence[Path],
    *,
    model_name: str | None,
    calibration_name: str | None,
    with_ct: bool = False,
    scanner_maps: bool = False,
) -> Job:
    stacks = find_stacks(paths, home.patterns)
    present = {stack.role for stack in stacks if stack.role}
    model = find_model(home, model_name, product) if model_name else default_model(home, product, present)
    roles = [*model.card.roles, *(SCANNER_MAP_ROLES if scanner_maps else ())]
    if with_ct:
        roles += reference_roles(present)
    return equipped_job(home, model, stacks_by_role(stacks, roles), calibration_name)


def run_to_folder(home: Home, job: Job, out: Path, progress: Progress) -> ResultSummary:
    """Writes each map as a classic series in a folder of its own, with the registration and the report."""
    empty_out_folder(out)
    # Only now, so that a refusal does not wait for torch.
    from node.pipeline.run import run_pipeline

    result = run_pipeline(job, progress)
    clinical = result.summary.passed and is_approved(home, job)
    for done, quantity in enumerate(result.maps):
        progress("writing", done / len(result.maps))
        export_map(result, quantity, out / quantity, format=ExportFormat.CLASSIC, clinical=clinical)
    export_registrations(result, out / "registration", clinical=clinical)
    save_report(result, out)
    return result.summary
