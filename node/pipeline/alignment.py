"""Registers each MR acquisition of a job to its CT."""

from collections import defaultdict
from collections.abc import Mapping

from conversion.dicom.stack import Stack
from conversion.progress import Progress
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


def register_acquisitions(
    stacks: Mapping[Role, Stack], volumes: Mapping[Role, Volume], ct_role: Role, progress: Progress
) -> dict[tuple[Role, ...], Registration]:
    ct_frame = stacks[ct_role].info.frame_uid
    return {
        roles: register(
            volumes[ct_role],
            [volumes[role] for role in roles],
            same_frame=bool(ct_frame) and stacks[roles[0]].info.frame_uid == ct_frame,
            progress=progress,
        )
        for roles in mr_acquisitions(stacks)
    }
