"""Everything that the pipeline needs to make one result."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from conversion.checks.limits import CheckLimits
from conversion.dicom.stack import Stack
from conversion.terms import Product, Role
from models.bundle import Bundle

if TYPE_CHECKING:
    from conversion.calibration.curve import HuCurve
    from conversion.calibration.dual_energy import DualEnergyCalibration


@dataclass(frozen=True, kw_only=True)
class Job:
    """`stacks` holds the model's inputs.

    An sCT job may also hold a reference to compare with: a CT, or a twin-beam pair with its `calibration`.
    `notes` go into every output, and `matching` tells the report's reader why these series were taken.
    """

    product: Product
    stacks: Mapping[Role, Stack]
    model: Bundle
    calibration: "DualEnergyCalibration | None" = None
    hu_curve: "HuCurve | None" = None
    limits: CheckLimits = field(default_factory=CheckLimits)
    notes: tuple[str, ...] = ()
    matching: tuple[str, ...] = ()
