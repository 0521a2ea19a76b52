"""Which volumes a rule would consider for one case, and why it leaves out the others."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from conversion.terms import Product, Role
from node.matching.rule import Rule, fits
from node.matching.volumes import ReceivedVolume

Acquisition = tuple[str, str]

# Someone who sends the wrong one of these expects an answer, so either opens an sCT case.
WEIGHTINGS = frozenset((Role.MR_T1, Role.MR_T2))


def is_anchor_role(role: Role, product: Product) -> bool:
    """Whether a role belongs to the anchor: the acquisition that the product lies in."""
    return role.is_mr == (product is Product.SCT)


def opening_roles(product: Product, model_roles: Collection[Role]) -> set[Role]:
    roles = {role for role in model_roles if is_anchor_role(role, product)}
    return roles | WEIGHTINGS if roles & WEIGHTINGS else roles


def unmatchable(volume: ReceivedVolume) -> str | None:
    """Why no rule and no person may use this volume."""
    info = volume.stack.info
    if not info.patient.id:
        return "it has no patient ID"
    if not info.frame_uid:
        return "it has no frame of reference"
    if volume.role is None:
        return f"it has no role ({volume.stack.role_reason.rstrip('.')})"
    return None


def unmet_condition(rule: Rule, volume: ReceivedVolume) -> str | None:
    info, scanner = volume.stack.info, volume.stack.info.scanner
    for subject, patterns, values in (
        ("sender", rule.sender, volume.senders),
        (
            "scanner",
            rule.scanner,
            (scanner.manufacturer, scanner.model, scanner.station, scanner.serial_number),
        ),
        ("body part", rule.body_part, (info.body_part,)),
        ("description", rule.description, (info.description,)),
    ):
        if not fits(patterns, *values):
            return f"its {subject} {' '.join(filter(None, values))!r} does not fit {' or '.join(patterns)}"
    return None


def time_apart(one: datetime | None, other: datetime | None) -> timedelta | None:
    return abs(one - other) if one and other else None


@dataclass(frozen=True, kw_only=True)
class Selection:
    """One rule's view of a patient's volumes, from one anchor.

    A volume that someone has `chosen` need not meet the rule's conditions or its time window.
    """

    rule: Rule
    anchor: Acquisition
    volumes: Sequence[ReceivedVolume]
    chosen: Collection[int] = ()
    passed_over: Collection[int] = ()

    def exclusion(self, volume: ReceivedVolume, roles: Collection[Role]) -> str | None:
        """Why the volume is no candidate for any of these roles, or None if it is one."""
        if reason := unmatchable(volume):
            return reason
        if volume.role is None or volume.role not in roles:
            return f"the rule does not need {volume.role}"
        if volume.number in self.passed_over:
            return "someone chose another volume"
        if not is_anchor_role(volume.role, self.rule.product):
            return self._partner_exclusion(volume, roles)
        if volume.acquisition != self.anchor:
            return "it belongs to another acquisition"
        return None if volume.number in self.chosen else unmet_condition(self.rule, volume)

    def anchor_volumes(self, roles: Collection[Role]) -> list[ReceivedVolume]:
        own_roles = [role for role in roles if is_anchor_role(role, self.rule.product)]
        return [volume for volume in self.volumes if not self.exclusion(volume, own_roles)]

    def _partner_exclusion(self, volume: ReceivedVolume, roles: Collection[Role]) -> str | None:
        info = volume.stack.info
        anchors = [anchor.stack.info for anchor in self.anchor_volumes(roles)]
        for anchor in anchors:
            if difference := anchor.patient.difference(info.patient):
                return f"it has the same patient ID but another {difference}"
        if volume.number in self.chosen:
            return None
        if not fits(self.rule.partner_description, info.description):
            return f"its description does not fit {' or '.join(self.rule.partner_description)}"
        gaps = [gap for one in anchors if (gap := time_apart(one.acquired_at, info.acquired_at)) is not None]
        if gaps and min(gaps) > timedelta(days=self.rule.window_days):
            return (
                f"it was acquired {min(gaps) / timedelta(days=1):.1f} days apart, "
                f"and the rule allows {self.rule.window_days:g}"
            )
        return None
