"""Reasons to hold a case rather than trust its volumes. Each says what to do next."""

from collections.abc import Collection, Iterator, Mapping
from datetime import timedelta
from itertools import combinations

from conversion.terms import Product, Role
from node.matching.candidates import Selection, is_anchor_role, time_apart
from node.matching.volumes import ReceivedVolume

# Each pair is reconstructed from one scan, so both must have the same slices.
PAIRS = ((Role.CT_LOW, Role.CT_HIGH), (Role.MR_DIXON_WATER, Role.MR_DIXON_FAT))
_PAIR_TOLERANCE_MM = 0.5
_OVERRULE = "use it anyway with `rhonode case choose`"


def doubts(
    selection: Selection, inputs: Mapping[Role, ReceivedVolume], *, served: Collection[int]
) -> Iterator[str]:
    """`served` are the volumes of this case's newest result."""
    for volume in inputs.values():
        yield from (f"{volume}: {problem}" for problem in volume.stack.problems)
    yield from _disagreements(inputs)
    for role, volume in inputs.items():
        if volume.number in selection.chosen:
            continue
        yield from _incomplete(selection, volume)
        if not is_anchor_role(role, selection.rule.product):
            yield from _undated(selection, volume, inputs)
    if selection.rule.product is Product.DENSITY:
        settled = {*selection.chosen, *served}
        unsettled = [volume for role, volume in inputs.items() if role.is_mr and volume.number not in settled]
        yield from _shared(selection, unsettled, [role for role in inputs if not role.is_mr])


def _disagreements(inputs: Mapping[Role, ReceivedVolume]) -> Iterator[str]:
    for one, other in combinations(inputs.values(), 2):
        if difference := one.stack.info.patient.difference(other.stack.info.patient):
            yield f"{one} and {other} differ in {difference}. Correct it at the source and send new series."
    for first_role, second_role in PAIRS:
        if (first := inputs.get(first_role)) and (second := inputs.get(second_role)):
            grid, other_grid = first.stack.grid, second.stack.grid
            if first.acquisition != second.acquisition:
                yield f"{first} and {second} are of different acquisitions. Send a pair from one scan."
            elif not grid.matches(other_grid, tolerance_mm=_PAIR_TOLERANCE_MM):
                yield (
                    f"{first} has {first.slice_count} slices and {second} has {second.slice_count}, and they "
                    "do not lie in the same places. Send both again, whole."
                )


def _incomplete(selection: Selection, volume: ReceivedVolume) -> Iterator[str]:
    if volume.extent_mm < selection.rule.min_extent_mm:
        yield (
            f"{volume} is {volume.extent_mm:.4g} mm long, and the rule needs "
            f"{selection.rule.min_extent_mm:g}. Send its other slices, or {_OVERRULE}."
        )
    if volume.cut_off:
        yield (
            f"The transfer of {volume} broke off, so it may lack end slices. Send it again or, "
            f"if it should have {volume.slice_count} slices, {_OVERRULE}."
        )
    if volume.quarantined:
        yield (
            f"A slice of {volume} came twice with different content, and the second is in quarantine. "
            f"If the first is right, {_OVERRULE}."
        )


def _undated(
    selection: Selection, partner: ReceivedVolume, inputs: Mapping[Role, ReceivedVolume]
) -> Iterator[str]:
    anchors = selection.anchor_volumes(inputs)
    if anchors and not (
        partner.stack.info.acquired_at and any(one.stack.info.acquired_at for one in anchors)
    ):
        yield (
            f"{partner} or {anchors[0]} has no date, so the time between them is unknown. "
            f"If the first belongs with the second, {_OVERRULE}."
        )


def _shared(selection: Selection, mrs: list[ReceivedVolume], ct_roles: Collection[Role]) -> Iterator[str]:
    """That an MR could serve another CT is enough, so the outcome does not depend on which came first."""
    window = timedelta(days=selection.rule.window_days)
    numbers = " ".join(str(mr.number) for mr in mrs)
    for mr in mrs:
        for ct in selection.volumes:
            info, other = mr.stack.info, ct.stack.info
            gap = time_apart(info.acquired_at, other.acquired_at)
            if (
                ct.role in ct_roles
                and ct.acquisition != selection.anchor
                and not info.patient.difference(other.patient)
                and (gap is None or gap <= window)
            ):
                yield (
                    f"The MR also fits another CT, {ct}, and may not show the anatomy of both. To use it "
                    f"here, run `rhonode case choose` with --series {numbers}."
                )
                return
