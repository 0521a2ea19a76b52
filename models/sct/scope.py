"""Whether an MR is of the kind that a model was made for. An absent tag is unknown, not out of scope."""

from collections.abc import Iterator, Mapping, Sequence

from conversion.checks.check import Check
from conversion.dicom.stack import Stack
from conversion.errors import InputError
from conversion.registration.acquisitions import mr_acquisitions
from conversion.terms import Role
from models.bundle import Bundle
from models.card import Scope
from models.sct.appearance import mr_appearance, network_doubt
from models.sct.inference import SctPrediction
from models.sct.settings import SctSettings

_FIELD_TOLERANCE_T = 0.2
_TIMING_MARGIN = 1.5
# A finer scan is averaged down and loses nothing. A coarser one lacks detail that the network needs.
_FINER, _COARSER = 8.0, 2.25


def require_one_frame(stacks: Mapping[Role, Stack]) -> None:
    """A model's MR channels are never registered to each other."""
    if len(mr_acquisitions(stacks)) > 1:
        labels = "; ".join(stack.label for role, stack in stacks.items() if role.is_mr)
        raise InputError(
            f"These lie in different frames of reference: {labels}. Give the series of one scan."
        )


def check_scope(bundle: Bundle, stacks: Mapping[Role, Stack], prediction: SctPrediction) -> Check:
    """Judges the headers, and then the images themselves, since headers can be stripped or wrong."""
    card = bundle.card
    channels = {role: stacks[role] for role in card.roles}
    features = mr_appearance(prediction.mr, card.roles) | network_doubt(prediction)
    objections = list(_header_objections(card.scope, channels))
    for name, bounds in SctSettings.from_card(card).appearance.items():
        objections += _beyond(f"the image's {name}", features.get(name), bounds)
    made_for = ", ".join(filter(None, (card.scope.sequence, card.scope.anatomy)))
    if objections:
        reason = f"The MR is not what {card.name} was made for ({made_for}): {'; '.join(objections)}."
    else:
        reason = f"The MR's headers and appearance fit what {card.name} was made for ({made_for})."
    return Check(name="model scope", passed=not objections, reason=reason, value=len(objections), limit=0)


def scope_of(stacks: Sequence[Stack], *, anatomy: str, body_parts: Sequence[str]) -> Scope:
    """The scope of a model that learnt from these MR series. `body_parts` add to those in their headers."""
    infos = [stack.info for stack in stacks]
    parts = {part.upper() for part in (*body_parts, *(info.body_part for info in infos)) if part}
    return Scope(
        sequence=" + ".join(dict.fromkeys(str(stack.role) for stack in stacks)),
        echo_time_ms=_span([info.echo_time_ms for info in infos], _TIMING_MARGIN, _TIMING_MARGIN),
        repetition_time_ms=_span([info.repetition_time_ms for info in infos], _TIMING_MARGIN, _TIMING_MARGIN),
        anatomy=anatomy or ", ".join(sorted(parts)).lower(),
        body_parts=tuple(sorted(parts)),
        field_strengths_t=tuple(
            sorted({round(info.field_strength_t, 1) for info in infos if info.field_strength_t})
        ),
        pixel_spacing_mm=_span([_axial_pixel_mm(stack) for stack in stacks], _FINER, _COARSER),
        slice_spacing_mm=_span([stack.grid.spacing_mm[2] for stack in stacks], _FINER, _COARSER),
    )


def _axial_pixel_mm(stack: Stack) -> float:
    """The coarser spacing in the axial plane, where the network works. Sagittal slices count as pixels."""
    return stack.grid.axial_spacing_mm[1]


def _span(values: Sequence[float | None], below: float, above: float) -> tuple[float, float] | None:
    known = [value for value in values if value]
    return (round(min(known) / below, 2), round(max(known) * above, 2)) if known else None


def _header_objections(scope: Scope, stacks: Mapping[Role, Stack]) -> Iterator[str]:
    for role, stack in stacks.items():
        info, field_t = stack.info, stack.info.field_strength_t
        if stack.role not in (None, role):
            yield f"the series given as {role} is {stack.role}"
        if info.body_part and scope.body_parts and info.body_part.upper() not in scope.body_parts:
            yield f"{role} shows {info.body_part}, not {' or '.join(scope.body_parts)}"
        known_t = scope.field_strengths_t
        if field_t and known_t and min(abs(field_t - tesla) for tesla in known_t) > _FIELD_TOLERANCE_T:
            yield f"{role} was scanned at {field_t:g} T, not {' or '.join(map(str, known_t))} T"
        yield from _beyond(f"{role}'s echo time (ms)", info.echo_time_ms, scope.echo_time_ms)
        yield from _beyond(
            f"{role}'s repetition time (ms)", info.repetition_time_ms, scope.repetition_time_ms
        )
        yield from _beyond(f"{role}'s pixel size (mm)", _axial_pixel_mm(stack), scope.pixel_spacing_mm)
        yield from _beyond(f"{role}'s slice spacing (mm)", stack.grid.spacing_mm[2], scope.slice_spacing_mm)


def _beyond(subject: str, value: float | None, bounds: tuple[float, float] | None) -> Iterator[str]:
    if value and bounds and not bounds[0] <= value <= bounds[1]:
        yield f"{subject} is {value:.4g}, outside {bounds[0]:.4g} to {bounds[1]:.4g}"
