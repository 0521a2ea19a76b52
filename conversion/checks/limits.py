"""The limits that a site may set, in the `[checks]` table of its settings."""

from pydantic import BaseModel, Field


class CheckLimits(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    min_mr_coverage_percent: float = Field(80, ge=0, le=100)
