"""Shows what a rule would do, and changes nothing."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from sqlalchemy import select

from db.schema.base import now
from db.schema.images import StoredVolume
from db.states import STATE_OF_PHASE
from node.home import Home
from node.matching.candidates import Selection
from node.matching.cases import model_roles
from node.matching.plan import ModelRoles, anchors, explanation, plan_case, why_no_case
from node.matching.rule import Rule
from node.matching.volumes import ReceivedVolume, patient_volumes
from node.site.rules import find_rule

RECENT_PATIENTS = 20
_RECENT_VOLUMES = 500


def try_rule(
    home: Home, name: str, *, patient_id: str | None = None, paths: Sequence[Path] = (), sender: str = ""
) -> list[dict[str, Any]]:
    """Try a rule on files, as if `sender` had sent them, or else on one stored patient or the latest ones."""
    latest = (
        select(StoredVolume.patient_id).order_by(StoredVolume.last_received_at.desc()).limit(_RECENT_VOLUMES)
    )
    with home.reading() as session:
        rule = Rule.model_validate(find_rule(session, name).definition)
        if paths:
            patients = _patients_in_files(home, paths, sender)
        else:
            names = list(dict.fromkeys(session.scalars(latest))) if patient_id is None else [patient_id]
            patients = [patient_volumes(session, one) for one in names[:RECENT_PATIENTS]]
    models = model_roles(home)
    return [outcome for volumes in patients if volumes for outcome in _outcomes(rule, models, volumes)]


def _outcomes(rule: Rule, models: ModelRoles, volumes: Sequence[ReceivedVolume]) -> Iterator[dict[str, Any]]:
    patient_id = volumes[0].stack.info.patient.id
    found = anchors(rule, models, volumes)
    for anchor in found:
        plan = plan_case(Selection(rule=rule, anchor=anchor, volumes=volumes), models, now=now())
        state = STATE_OF_PHASE[plan.phase]
        yield {"patient_id": patient_id, "state": state, "reason": plan.reason, "series": plan.explanations}
    if not found:
        series = [
            explanation(one, why_no_case(rule, models, one) or "", candidate=False, used=False)
            for one in volumes
        ]
        yield {"patient_id": patient_id, "state": None, "reason": "No series opens a case.", "series": series}


def _patients_in_files(home: Home, paths: Sequence[Path], sender: str) -> list[list[ReceivedVolume]]:
    from conversion.dicom.folders import find_stacks

    stacks = sorted(find_stacks(paths, home.patterns), key=lambda stack: stack.info.patient.id)
    volumes = (
        ReceivedVolume(
            number=number,
            stack=stack,
            slice_count=len(stack.slices),
            slices_sha256="",
            senders=[sender],
            received_at=now(),
            quarantined=False,
        )
        for number, stack in enumerate(stacks, start=1)
    )
    return [list(group) for _, group in groupby(volumes, key=lambda volume: volume.stack.info.patient.id)]
