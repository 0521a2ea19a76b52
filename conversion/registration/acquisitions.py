"""Registers each MR acquisition of a case to its CT."""

from collections import defaultdict
from collections.abc import Mapping

from conversion.dicom.stack import Stack
from conversion.progress import Progress, no_progress
from conversion.registration.align import register
from conversion.registration.transform import Registration
from conversion.terms import Role
from conversion.volume import Volume


def mr_acquisitions(stacks: Mapping[Role, Stack]) -> list[tuple[Role, ...]]:
    """The MR roles, grouped by frame of reference. A series without a frame stands alone."""
    by_frame = defaultdict(list)
    for role in Role:
        if role.is_mr and role in stacks:
            by_frame[stacks[role].info.frame_uid or stacks[role].info.series_uid].append(role)
    return [tuple(roles) for roles in by_frame.values()]


def share_frame(first: Stack, second: Stack) -> bool:
    return bool(first.info.frame_uid) and first.info.frame_uid == second.info.frame_uid


def register_acquisitions(
    stacks: Mapping[Role, Stack],
    volumes: Mapping[Role, Volume],
    ct_role: Role,
    progress: Progress = no_progress,
    *,
    deformable: bool = True,
) -> dict[tuple[Role, ...], Registration]:
    return {
        roles: register(
            volumes[ct_role],
            [volumes[role] for role in roles],
            same_frame=share_frame(stacks[ct_role], stacks[roles[0]]),
            deformable=deformable,
            progress=progress,
        )
        for roles in mr_acquisitions(stacks)
    }


def by_role(registrations: Mapping[tuple[Role, ...], Registration]) -> dict[Role, Registration]:
    return {role: registration for roles, registration in registrations.items() for role in roles}
