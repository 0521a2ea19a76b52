"""Everything that the pipeline needs to make one result."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from conversion.calibration.documents import DualEnergyCalibration, HuCurve
from conversion.checks.limits import CheckLimits
from conversion.dicom.stack import Stack
from conversion.errors import InputError
from conversion.terms import Role
from models.bundle import Bundle


@dataclass(frozen=True, kw_only=True)
class Job:
    """`stacks` holds the model's inputs.

    An sCT job may also hold a reference to compare with: a CT, or a twin-beam pair with its `calibration`.
    `notes` go into every output, and `matching` tells the report's reader why these series were taken.
    """

    stacks: Mapping[Role, Stack]
    model: Bundle
    calibration: DualEnergyCalibration | None = None
    hu_curve: HuCurve | None = None
    limits: CheckLimits = field(default_factory=CheckLimits)
    notes: tuple[str, ...] = ()
    matching: tuple[str, ...] = ()

    def dual_energy_calibration(self) -> DualEnergyCalibration:
        """The calibration, once it is shown to be for this scanner and protocol."""
        low, high = self.stacks[Role.CT_LOW], self.stacks[Role.CT_HIGH]
        if low.info.frame_uid != high.info.frame_uid:
            raise InputError(f"{low.label} and {high.label} lie in different frames. Give one scan's pair.")
        if self.calibration is None:
            raise InputError(f"{low.label} has no calibration. Run `rhonode calibrate` on a phantom scan.")
        if mismatch := self.calibration.mismatch(low.info, high.info):
            raise InputError(f"{mismatch} Scan the phantom with this protocol and run `rhonode calibrate`.")
        return self.calibration
