"""Picks the stacks to use among those that were found, and never guesses between two."""

from collections.abc import Iterable, Sequence

from conversion.dicom.stack import Stack
from conversion.errors import InputError
from conversion.terms import Role


def stacks_by_role(stacks: Sequence[Stack], roles: Iterable[Role]) -> dict[Role, Stack]:
    """The one usable stack for each role, all of one patient."""
    chosen = {}
    for role in roles:
        candidates = [stack for stack in stacks if stack.role == role]
        if not candidates:
            found = "; ".join(f"{stack.label} is {stack.role or 'unused'}" for stack in stacks)
            raise InputError(
                f"No volume has the role {role} ({found or 'no CT or MR images were found'}). "
                "Add that series, or run `rhonode inspect` to see how roles were given."
            )
        chosen[role] = only_stack(candidates, f"volumes have the role {role}")
    for stack in chosen.values():
        for other in chosen.values():
            if difference := stack.info.patient.difference(other.info.patient):
                raise InputError(
                    f"{stack.label} and {other.label} are of different patients: the {difference} differs. "
                    "Give the scans of one patient."
                )
    return chosen


def only_stack(stacks: Sequence[Stack], description: str) -> Stack:
    if len(stacks) > 1:
        labels = "; ".join(stack.label for stack in stacks)
        raise InputError(f"{len(stacks)} {description}: {labels}. Give only the one to use.")
    stacks[0].require_usable()
    return stacks[0]
