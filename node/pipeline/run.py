"""Load, register, infer, check and report."""

from datetime import UTC, datetime
from importlib.metadata import version

from conversion.dicom.pixels import load_volume
from conversion.progress import Progress, no_progress
from conversion.provenance import Provenance
from conversion.terms import Product, Role
from conversion.volume import Volume
from node.pipeline.density import make_density
from node.pipeline.job import Job
from node.pipeline.result import Result
from node.pipeline.sct import make_sct
from node.pipeline.summary import ResultSummary
from node.report.page import render_report

_SIMULATED = "The model was trained on simulated data."


def run_pipeline(job: Job, progress: Progress = no_progress) -> Result:
    """A failed check still gives a result. Input that can give none raises InputError."""
    volumes: dict[Role, Volume] = {}
    for role in sorted(job.stacks, key=list(Role).index):
        progress("loading", len(volumes) / len(job.stacks))
        job.stacks[role].require_usable()
        volumes[role] = load_volume(job.stacks[role])
    card = job.model.card
    make = make_density if card.product is Product.DENSITY else make_sct
    findings = make(job, volumes, progress)

    progress("reporting", 0)
    resampled = [
        f"{stack.label} is {stack.resampling.reason}, and was resampled."
        for stack in job.stacks.values()
        if stack.resampling
    ]
    summary = ResultSummary(
        product=card.product,
        made_at=datetime.now(UTC),
        checks=tuple(findings.checks),
        provenance=Provenance(
            software_version=version("rhonode"),
            model_name=card.name,
            model_hash=job.model.hash,
            imitated_kvp=card.imitated_kvp,
            calibration=", ".join(used.name for used in (job.calibration, job.hu_curve) if used),
            notes=(*job.notes, *resampled, *findings.notes, *([_SIMULATED] if card.simulated else [])),
        ),
        matching=job.matching,
        quantities=tuple(findings.maps),
        grid=next(iter(findings.maps.values())).grid,
        registered=tuple(findings.registrations),
        range_map=findings.range_map,
        stacks={role: job.stacks[role] for role in volumes},
    )
    pdf = render_report(summary, volumes, findings.maps, findings.registrations)
    return Result(summary, findings.maps, findings.registrations, pdf)
