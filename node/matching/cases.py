"""Brings a patient's cases into line with the rules and the volumes that have arrived."""

from collections.abc import Sequence

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from db.moves import move_case
from db.schema.base import now
from db.schema.cases import Case
from db.schema.images import MatchRequest
from db.schema.site import StoredRule
from db.states import ENDED, CaseState, Phase
from models.bundle import list_bundles
from node.alerts import AlertKind, alert_if_held, close_alerts, raise_alert
from node.constancy.scans import phantom_frames, qa_rule_for, queue_scans
from node.home import Home
from node.matching.candidates import Acquisition, Selection
from node.matching.plan import ModelRoles, Plan, anchors, plan_case
from node.matching.requests import request_matching
from node.matching.rule import Rule
from node.matching.volumes import ReceivedVolume, patient_volumes

_UNMATCHED = (Phase.WAITING, Phase.BLOCKED)
_PHANTOM = "This is a scan of a phantom, under a QA rule. Reject the case, or see `rhonode qa list`."


def model_roles(home: Home) -> ModelRoles:
    return {model.card.name: model.card.roles for model in list_bundles(home.models_folder)}


def match_patient(home: Home, session: Session, patient_id: str) -> None:
    """It reads this patient's rows only, and a second call changes nothing."""
    session.execute(delete(MatchRequest).where(MatchRequest.patient_id == patient_id))
    if not patient_id:
        return
    volumes, models = patient_volumes(session, patient_id), model_roles(home)
    cases = list(session.scalars(select(Case).where(Case.patient_id == patient_id)))
    phantoms = phantom_frames(session, patient_id)
    if qa_rule := qa_rule_for(session, patient_id):
        queue_scans(session, qa_rule, patient_id, volumes)
        phantoms |= {volume.stack.info.frame_uid for volume in volumes}
    volumes = [volume for volume in volumes if volume.stack.info.frame_uid not in phantoms]
    known = {(case.rule_name, (case.issuer, case.frame_uid)) for case in cases}
    rules = {}
    for stored in session.scalars(select(StoredRule).order_by(StoredRule.name)).all():
        if (rule := Rule.model_validate(stored.definition)).enabled:
            rules[rule.name] = rule
            recent = [volume for volume in volumes if volume.received_at >= stored.applies_from]
            new = (anchor for anchor in anchors(rule, models, recent) if (rule.name, anchor) not in known)
            cases += [open_case(session, rule, anchor, volumes) for anchor in new]
    for case in cases:
        if case.phase is Phase.REJECTED or (case.state in ENDED and not has_volumes(case, volumes)):
            continue
        if case.frame_uid in phantoms:
            _interrupt(session, case, Phase.BLOCKED, _PHANTOM, AlertKind.HELD)
            continue
        if case.rule_name in rules and not case.results:
            adopt_rule(case, rules[case.rule_name])
        served = case.results[-1].inputs.values() if case.results else ()
        plan = plan_case(selection_of(case, volumes), models, now=now(), served=served)
        _follow(session, case, plan, rule_active=case.rule_name in rules)


def open_case(session: Session, rule: Rule, anchor: Acquisition, volumes: Sequence[ReceivedVolume]) -> Case:
    patient = next(volume.stack.info.patient for volume in volumes if volume.acquisition == anchor)
    case = Case(
        patient_id=patient.id,
        issuer=anchor[0],
        frame_uid=anchor[1],
        rule_name=rule.name,
        patient_name=patient.name,
        phase=Phase.WAITING,
        state=CaseState.WAITING,
        reason="",
    )
    adopt_rule(case, rule)
    session.add(case)
    session.flush()
    return case


def adopt_rule(case: Case, rule: Rule) -> None:
    definition = rule.model_dump(mode="json")
    if case.rule != definition:
        # Whatever was decided under the old rule is decided again.
        case.fingerprint = ""
    case.rule, case.product, case.priority = definition, rule.product, rule.priority


def has_volumes(case: Case, volumes: Sequence[ReceivedVolume]) -> bool:
    """Retention removes those of a case that has ended."""
    return any(volume.acquisition == (case.issuer, case.frame_uid) for volume in volumes)


def selection_of(case: Case, volumes: Sequence[ReceivedVolume]) -> Selection:
    return Selection(
        rule=Rule.model_validate(case.rule),
        anchor=(case.issuer, case.frame_uid),
        volumes=volumes,
        chosen=case.chosen,
        passed_over=case.passed_over,
    )


def _follow(session: Session, case: Case, plan: Plan, *, rule_active: bool) -> None:
    case.explanations = plan.explanations
    if plan.deadline:
        request_matching(session, [case.patient_id], plan.deadline)
    ready = plan.phase is Phase.QUEUED
    if ready and case.phase not in _UNMATCHED and case.fingerprint == plan.fingerprint:
        return
    case.inputs = {role: volume.number for role, volume in plan.inputs.items()}
    case.model_name, case.notes = plan.model_name, list(plan.notes)
    newest = case.results[-1] if case.results else None
    if (
        ready
        and newest
        and newest.fingerprint == plan.fingerprint
        and case.phase in _UNMATCHED
        and not case.rerun
    ):
        case.fingerprint = plan.fingerprint
        close_alerts(session, case)
        move_case(case, Phase.PROCESSED)
        alert_if_held(session, case)
    elif not rule_active:
        reason = f"The rule {case.rule_name!r} is disabled or removed. Enable it, or reject the case."
        _interrupt(session, case, Phase.BLOCKED, reason, AlertKind.HELD)
    elif ready:
        case.fingerprint, case.attempts = plan.fingerprint, 0
        close_alerts(session, case)
        # No result may follow to supersede it: the new one can be refused, or fail.
        warn_of_sent(session, case, "Its series have changed, so it is being made again.")
        move_case(case, Phase.QUEUED, plan.reason)
    else:
        _interrupt(
            session, case, plan.phase, plan.reason, AlertKind.OVERDUE if plan.missing else AlertKind.HELD
        )


def _interrupt(session: Session, case: Case, phase: Phase, reason: str, kind: AlertKind) -> None:
    if (case.phase, case.reason) == (phase, reason):
        return
    close_alerts(session, case)
    warn_of_sent(session, case, reason)
    move_case(case, phase, reason)
    if phase is Phase.BLOCKED:
        raise_alert(session, kind, reason, case)


def warn_of_sent(session: Session, case: Case, reason: str) -> None:
    """Call this before a case gives up its result, of which a destination may hold all or part."""
    if case.phase is Phase.PROCESSED and (
        sent := [one.destination.name for one in case.deliveries if one.started_at]
    ):
        message = f"The result that went to {', '.join(sent)} is now in doubt. {reason}"
        raise_alert(session, AlertKind.IN_DOUBT, message, case)
