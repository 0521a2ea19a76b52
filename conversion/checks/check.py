"""The outcome of one check."""

from pydantic import BaseModel


class Check(BaseModel, frozen=True):
    """`reason` is one sentence for a physicist. `value` and `limit` are None where nothing is measured."""

    name: str
    passed: bool
    reason: str
    value: float | None = None
    limit: float | None = None
    unit: str = ""
