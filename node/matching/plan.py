"""What a rule makes of a patient's volumes. It is a function of what has arrived, not of the order."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from hashlib import sha256

from conversion.terms import Role
from db.states import Phase
from models.density.architectures import CT_ROLES, SCANNER_MAP_ROLES
from node.matching.candidates import Acquisition, Selection, opening_roles, unmatchable, unmet_condition
from node.matching.doubts import doubts
from node.matching.rule import Rule
from node.matching.volumes import ReceivedVolume

ModelRoles = Mapping[str, Sequence[Role]]
"""The roles that each model takes, by its name."""

REFERENCE_ROLES = (Role.CT, *CT_ROLES)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`phase` is waiting, blocked or queued. `explanations` say of every volume why it is used or not."""

    phase: Phase
    reason: str
    model_name: str
    explanations: list[dict[str, object]]
    inputs: Mapping[Role, ReceivedVolume] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    missing: Sequence[Role] = ()
    deadline: datetime | None = None

    @property
    def fingerprint(self) -> str:
        content = sorted(f"{role} {volume.slices_sha256}" for role, volume in self.inputs.items())
        return sha256(" ".join(content).encode()).hexdigest()


def why_no_case(rule: Rule, models: ModelRoles, volume: ReceivedVolume) -> str | None:
    """Why this volume opens no case under the rule, or None if it opens one."""
    roles = opening_roles(rule.product, models[rule.model])
    if volume.role and volume.role not in roles:
        return f"only {' or '.join(sorted(roles))} opens a case under this rule"
    return unmatchable(volume) or unmet_condition(rule, volume)


def anchors(rule: Rule, models: ModelRoles, volumes: Sequence[ReceivedVolume]) -> list[Acquisition]:
    return sorted({volume.acquisition for volume in volumes if not why_no_case(rule, models, volume)})


def plan_case(
    selection: Selection, models: ModelRoles, *, now: datetime, served: Collection[int] = ()
) -> Plan:
    """`served` are the volumes of the case's newest result."""
    rule = selection.rule
    plan = _plan(selection, rule.model, _wanted_roles(selection, models), served)
    if plan.phase is not Phase.WAITING or plan.deadline is None or now < plan.deadline:
        return plan
    overdue = f"No {', '.join(plan.missing)} arrived within {rule.wait_hours:g} hours"
    if rule.fallback_model:
        fallback = _plan(selection, rule.fallback_model, models[rule.fallback_model], served)
        if fallback.phase is not Phase.WAITING:
            return replace(fallback, notes=(f"{overdue}, so the fallback {rule.fallback_model} was used.",))
    return replace(
        plan, phase=Phase.BLOCKED, reason=f"{overdue}. Send it, or reject the case.", deadline=None
    )


def _wanted_roles(selection: Selection, models: ModelRoles) -> list[Role]:
    roles = list(models[selection.rule.model])
    if selection.rule.scanner_maps:
        roles += SCANNER_MAP_ROLES
    if not selection.rule.with_ct:
        return roles
    possible = [*roles, *REFERENCE_ROLES]
    present = {volume.role for volume in selection.volumes if not selection.exclusion(volume, possible)}
    return [*roles, *reference_roles(present)]


def reference_roles(present: Collection[Role | None]) -> Sequence[Role]:
    """The CT to compare an sCT with: a plain one or, failing that, a twin-beam pair."""
    return CT_ROLES if Role.CT not in present and {*present} & {*CT_ROLES} else [Role.CT]


def _plan(selection: Selection, model_name: str, roles: Sequence[Role], served: Collection[int]) -> Plan:
    exclusions = {volume.number: selection.exclusion(volume, roles) for volume in selection.volumes}
    candidates = {
        role: [
            volume for volume in selection.volumes if volume.role == role and not exclusions[volume.number]
        ]
        for role in roles
    }
    inputs = {role: found[0] for role, found in candidates.items() if len(found) == 1}
    plan = Plan(
        phase=Phase.QUEUED,
        reason="All series are here.",
        model_name=model_name,
        inputs=inputs,
        explanations=[
            explanation(
                volume,
                exclusions[volume.number] or _inclusion(selection, volume, inputs),
                candidate=not exclusions[volume.number],
                used=volume in inputs.values(),
            )
            for volume in selection.volumes
        ],
    )
    own = selection.anchor_volumes(roles)
    if not own:
        return replace(plan, phase=Phase.BLOCKED, reason=_no_anchor(selection, model_name, roles), inputs={})
    objections = [
        f"{len(found)} volumes could be {role}: {', '.join(map(str, found))}. "
        "Pick one with `rhonode case choose`."
        for role, found in candidates.items()
        if len(found) > 1
    ]
    if objections := [*objections, *doubts(selection, inputs, served=served)]:
        return replace(plan, phase=Phase.BLOCKED, reason=" ".join(objections))
    if missing := [role for role, found in candidates.items() if not found]:
        near_misses = (
            f" {volume} is not used: {exclusions[volume.number]}."
            for volume in selection.volumes
            if volume.role in missing
        )
        return replace(
            plan,
            phase=Phase.WAITING,
            reason=f"Waiting for {', '.join(missing)}.{''.join(near_misses)}",
            missing=missing,
            deadline=max(volume.received_at for volume in own) + timedelta(hours=selection.rule.wait_hours),
        )
    return plan


def explanation(volume: ReceivedVolume, reason: str, *, candidate: bool, used: bool) -> dict[str, object]:
    acquired_at = volume.stack.info.acquired_at
    return {
        "volume": volume.number,
        "description": volume.stack.info.description,
        "role": volume.role,
        "role_reason": volume.stack.role_reason,
        "acquired_at": acquired_at.isoformat(timespec="seconds") if acquired_at else None,
        "slices": volume.slice_count,
        "candidate": candidate,
        "used": used,
        "reason": reason,
        "series_uid": volume.stack.info.series_uid,
    }


def _inclusion(selection: Selection, volume: ReceivedVolume, inputs: Mapping[Role, ReceivedVolume]) -> str:
    if volume not in inputs.values():
        return f"it is one of several candidates for {volume.role}"
    if volume.number in selection.chosen:
        return "someone chose it"
    if volume.acquisition == selection.anchor:
        return f"it is the acquisition's only {volume.role}"
    return f"it is the patient's only {volume.role} within {selection.rule.window_days:g} days"


def _no_anchor(selection: Selection, model_name: str, roles: Sequence[Role]) -> str:
    if others := selection.anchor_volumes(opening_roles(selection.rule.product, roles)):
        return (
            f"{others[0]} is out of scope: it is {others[0].role}, and the model {model_name} takes "
            f"{', '.join(role for role in roles if role.is_mr)}. Send that, or give the rule another model."
        )
    return "None of this acquisition's volumes fits the rule any more. Reject the case, or change the rule."
