"""What people can decide about a case. Each decision is audited in the transaction that carries it out."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from conversion.errors import InputError
from conversion.terms import Product, Role
from db.moves import call_off_deliveries, move_case
from db.schema.cases import Case
from db.states import ENDED, CaseState, DeliveryState, Phase
from models.density.architectures import SCANNER_MAP_ROLES
from node.alerts import close_alerts
from node.audit import Signature, audit
from node.cases.results import clear_delivery, missing_approvals, resume_delivery
from node.cases.series import find_volumes
from node.cases.views import find_case
from node.home import Home
from node.matching.candidates import is_anchor_role, unmatchable
from node.matching.cases import (
    adopt_rule,
    has_volumes,
    match_patient,
    model_roles,
    open_case,
    selection_of,
    warn_of_sent,
)
from node.matching.plan import REFERENCE_ROLES
from node.matching.rule import Rule
from node.matching.volumes import ReceivedVolume, as_received, patient_volumes
from node.site.rules import find_rule


def release_case(home: Home, case_id: int, signature: Signature, *, version: int | None = None) -> None:
    """Send a held result. `version` is the one that was reviewed: a newer one is then not released."""
    signature.require_reason()
    with home.session() as session:
        case = find_case(session, case_id)
        held = [delivery for delivery in case.deliveries if delivery.state is DeliveryState.HELD]
        if case.phase is not Phase.PROCESSED or not held:
            raise InputError(
                f"Case {case_id} has no held result to release. It is {case.state}: {case.reason}"
            )
        result = case.results[-1]
        if version not in (None, result.version):
            raise InputError(
                f"Case {case_id} is at version {result.version}, not {version}. Review that one."
            )
        if version is None and _replaced_unfinished(case):
            raise InputError(
                f"Version {result.version} of case {case_id} has replaced an earlier result. "
                f"Review it, and release it with --version {result.version}."
            )
        overruled = {delivery.destination.name: delivery.reason for delivery in held}
        for delivery in held:
            clear_delivery(delivery, missing_approvals(session, case, result))
        close_alerts(session, case)
        audit(session, signature, "release", f"case {case_id}", version=result.version, overruled=overruled)


def _replaced_unfinished(case: Case) -> bool:
    """If so, whoever releases the case may have reviewed the version before."""
    return any(one.state is DeliveryState.SUPERSEDED for old in case.results[-2:-1] for one in old.deliveries)


def reject_case(home: Home, case_id: int, signature: Signature) -> None:
    """Nothing more is computed or sent, whatever arrives, unless someone reruns the case."""
    signature.require_reason()
    with home.session() as session:
        case = find_case(session, case_id)
        if case.state in ENDED:
            raise InputError(f"Case {case_id} is already {case.state}, so there is nothing left to stop.")
        reason = f"Rejected by {signature.by}: {signature.reason}"
        warn_of_sent(session, case, reason)
        move_case(case, Phase.REJECTED, reason)
        call_off_deliveries(case, DeliveryState.REJECTED, reason)
        close_alerts(session, case)
        audit(session, signature, "reject", f"case {case_id}", version=len(case.results))


def retry_case(home: Home, case_id: int, signature: Signature) -> None:
    """Try again what went wrong: the processing, or the deliveries, under their old UIDs."""
    with home.session() as session:
        case = find_case(session, case_id)
        stalled = [
            delivery
            for delivery in case.deliveries
            if delivery.state is DeliveryState.FAILED
            or (delivery.state is DeliveryState.SENDING and delivery.attempts)
        ]
        if case.phase in (Phase.FAILED, Phase.REFUSED):
            _start_over(home, session, case)
        elif case.phase is Phase.PROCESSED and stalled:
            for delivery in stalled:
                resume_delivery(delivery)
            if case.state is not CaseState.HELD:
                close_alerts(session, case)
        else:
            raise InputError(f"Nothing of case {case_id} has failed. It is {case.state}: {case.reason}")
        audit(session, signature, "retry", f"case {case_id}")


def rerun_case(home: Home, case_id: int, signature: Signature) -> None:
    """Make a new version under today's rule, model and calibration."""
    with home.session() as session:
        _start_over(home, session, find_case(session, case_id))
        audit(session, signature, "rerun", f"case {case_id}")


def choose_series(home: Home, case_id: int, names: Sequence[str], signature: Signature) -> None:
    """Use these volumes for their roles. A rival that arrives later holds the case again."""
    with home.session() as session:
        case = find_case(session, case_id)
        _choose(home, session, case, _named_volumes(session, names), signature)


def create_case(home: Home, rule_name: str, names: Sequence[str], signature: Signature) -> int:
    """Apply a rule to these volumes, whatever its conditions say. An acquisition has one case a rule."""
    with home.session() as session:
        rule, volumes = _enabled_rule(session, rule_name), _named_volumes(session, names)
        own = [volume for volume in volumes if volume.role and is_anchor_role(volume.role, rule.product)]
        if not own:
            side = "MR" if rule.product is Product.SCT else "CT"
            raise InputError(
                f"A case for {rule.product} is built on its {side}. Add that series to --series."
            )
        patient_id, (issuer, frame_uid) = own[0].stack.info.patient.id, own[0].acquisition
        case = session.scalar(
            select(Case).filter_by(
                patient_id=patient_id, issuer=issuer, frame_uid=frame_uid, rule_name=rule_name
            )
        )
        if case is None:
            case = open_case(session, rule, own[0].acquisition, own)
            audit(session, signature, "create", f"case {case.id}", rule=rule_name)
        _choose(home, session, case, volumes, signature)
        return case.id


def _named_volumes(session: Session, names: Sequence[str]) -> list[ReceivedVolume]:
    """A series may hold a localizer or in-phase images beside the volume that is meant."""
    named = []
    for name in names:
        volumes = [as_received(row) for row in find_volumes(session, name)]
        if not (usable := [volume for volume in volumes if not unmatchable(volume)]):
            raise InputError(
                f"{volumes[0]} cannot be used: {unmatchable(volumes[0])}. See `rhonode series list`."
            )
        named += [volume for volume in usable if volume not in named]
    return named


def _choose(
    home: Home, session: Session, case: Case, volumes: Sequence[ReceivedVolume], signature: Signature
) -> None:
    if case.phase is Phase.REJECTED:
        raise InputError(f"Case {case.id} was rejected. Open it again with `rhonode case rerun` first.")
    everything = patient_volumes(session, case.patient_id)
    numbers, roles = [volume.number for volume in volumes], [volume.role for volume in volumes]
    # A plain CT and a twin-beam pair are rivals too, as an sCT's reference.
    contested = {
        *roles,
        *([Role.CT] if case.product == Product.SCT and {*roles} & {*REFERENCE_ROLES} else []),
    }
    rivals = {volume.number for volume in everything if volume.role in contested} - {*numbers}
    case.chosen = sorted({*case.chosen, *numbers} - rivals)
    case.passed_over = sorted({*case.passed_over, *rivals} - {*numbers})

    selection, models = selection_of(case, everything), model_roles(home)
    rule = selection.rule
    needed = [
        *models[rule.model],
        *models.get(rule.fallback_model, ()),
        *(REFERENCE_ROLES if rule.with_ct else ()),
        *(SCANNER_MAP_ROLES if rule.scanner_maps else ()),
    ]
    for volume in volumes:
        if volume.stack.info.patient.id != case.patient_id:
            raise InputError(f"{volume} is of another patient than case {case.id}. Check the series.")
        if roles.count(volume.role) > 1:
            alike = ", ".join(str(one) for one in volumes if one.role == volume.role)
            raise InputError(f"{alike} are all {volume.role}. Give the number of one of them.")
        if exclusion := selection.exclusion(volume, needed):
            raise InputError(f"{volume} cannot serve case {case.id}: {exclusion}. See `rhonode case show`.")
    audit(
        session, signature, "choose", f"case {case.id}", series=[one.stack.info.series_uid for one in volumes]
    )
    match_patient(home, session, case.patient_id)


def _start_over(home: Home, session: Session, case: Case) -> None:
    if not has_volumes(case, patient_volumes(session, case.patient_id)):
        raise InputError(f"The images of case {case.id} are no longer stored. Send them again first.")
    adopt_rule(case, _enabled_rule(session, case.rule_name))
    case.rerun = True
    move_case(case, Phase.WAITING)
    match_patient(home, session, case.patient_id)


def _enabled_rule(session: Session, name: str) -> Rule:
    rule = Rule.model_validate(find_rule(session, name).definition)
    if not rule.enabled:
        raise InputError(f"The rule {name!r} is disabled. Run `rhonode rule enable` first.")
    return rule
