"""All that is known of a result but its voxels. Stored, it is the report's JSON form."""

import os
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, computed_field

from conversion.checks.check import Check
from conversion.dicom.stack import Stack
from conversion.grid import Grid, Vector
from conversion.provenance import Provenance
from conversion.terms import Product, Quantity, Role

SUMMARY_FILE = "report.json"
REPORT_PDF = "report.pdf"


class SpotRange(BaseModel, frozen=True):
    """`r80_mm` is None for a spot that leaves the body. The last two then refer to `wet_mm`.

    `difference_mm` is the reference minus the sCT, and `sigma_mm` one predicted standard deviation.
    """

    u_mm: float
    v_mm: float
    r80_mm: float | None
    wet_mm: float
    two_peaked: bool
    sigma_mm: float | None = None
    difference_mm: float | None = None


class RangeMap(BaseModel, frozen=True):
    """A field that enters from the patient's right. `isocentre_mm` is in the maps' frame."""

    energy_mev: float
    isocentre_mm: Vector
    spots: tuple[SpotRange, ...]


class ResultSummary(BaseModel, frozen=True):
    """`registered` lists the roles of each MR acquisition that was registered to the CT."""

    format_version: Literal[1] = 1
    product: Product
    made_at: datetime
    checks: tuple[Check, ...]
    provenance: Provenance
    matching: tuple[str, ...]
    quantities: tuple[Quantity, ...]
    grid: Grid
    registered: tuple[tuple[Role, ...], ...]
    range_map: RangeMap | None
    stacks: dict[Role, Stack]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> str:
        failed = [check.name for check in self.checks if not check.passed]
        return f"Failed: {', '.join(failed)}" if failed else f"All {len(self.checks)} checks passed"

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def sources(self) -> list[Stack]:
        """The stacks, led by the one in whose frame the maps lie."""
        on_mr = self.product is Product.SCT
        return [self.stacks[role] for role in sorted(self.stacks, key=lambda role: role.is_mr != on_mr)]

    @property
    def ct_role(self) -> Role | None:
        return next((role for role in self.stacks if not role.is_mr), None)

    def with_source_paths(self, convert: Callable[[Path], str]) -> Self:
        stacks = {}
        for role, stack in self.stacks.items():
            slices = tuple(one.model_copy(update={"path": Path(convert(one.path))}) for one in stack.slices)
            stacks[role] = stack.model_copy(update={"slices": slices})
        return self.model_copy(update={"stacks": stacks})


def load_summary(folder: Path) -> ResultSummary:
    """A stored result names its sources from its own folder, so that a home can be moved or restored."""
    summary = ResultSummary.model_validate_json((folder / SUMMARY_FILE).read_bytes())
    return summary.with_source_paths(lambda path: os.path.normpath(folder / path))
