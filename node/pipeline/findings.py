"""What one product's stages found, before it is summed up and reported."""

from dataclasses import dataclass, field

from conversion.checks.check import Check
from conversion.registration.transform import Registration
from conversion.terms import Quantity, Role
from conversion.volume import Volume
from node.pipeline.summary import RangeMap


@dataclass(kw_only=True)
class Findings:
    maps: dict[Quantity, Volume]
    checks: list[Check]
    notes: list[str]
    registrations: dict[tuple[Role, ...], Registration] = field(default_factory=dict)
    range_map: RangeMap | None = None
