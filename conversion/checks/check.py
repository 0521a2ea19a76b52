"""The outcome of one check."""

from typing import Self

from pydantic import BaseModel


class Check(BaseModel, frozen=True):
    """`reason` is one sentence for a physicist. `value` and `limit` are None where nothing is measured."""

    name: str
    passed: bool
    reason: str
    value: float | None = None
    limit: float | None = None
    unit: str = ""

    @classmethod
    def at_most(cls, name: str, value: float, limit: float, *, unit: str, finding: str, advice: str) -> Self:
        """`finding` states the value, and `advice` is added if the check fails. NaN fails."""
        return cls._measured(name, value <= limit, value, limit, unit, finding, advice)

    @classmethod
    def at_least(cls, name: str, value: float, limit: float, *, unit: str, finding: str, advice: str) -> Self:
        return cls._measured(name, value >= limit, value, limit, unit, finding, advice)

    @classmethod
    def _measured(
        cls, name: str, passed: bool, value: float, limit: float, unit: str, finding: str, advice: str
    ) -> Self:
        reason = f"{finding}." if passed else f"{finding} (limit {limit_text(limit, unit)}). {advice}."
        return cls(
            name=name, passed=bool(passed), reason=reason, value=round(value, 3), limit=limit, unit=unit
        )


def limit_text(limit: float, unit: str) -> str:
    return f"{limit:g} {unit}".strip()
