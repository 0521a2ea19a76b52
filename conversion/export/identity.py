"""The device identities that our outputs carry.

A planning system picks its calibration curve by manufacturer, model, kernel or station. Each quantity
differs from the others and from any scanner in these, so it can only meet a curve made for it.
"""

from dataclasses import dataclass

from conversion.terms import Quantity

NOT_CLINICAL = "NOT FOR CLINICAL USE"
PRIVATE_SCHEME = "99RHONODE"


@dataclass(frozen=True)
class Identity:
    """`device` is the model, station and kernel name, of at most 16 characters."""

    device: str
    title: str
    series_number: int

    def description(self, *, clinical: bool) -> str:
        return self.title if clinical else f"{NOT_CLINICAL} {self.title}"


MAP_IDENTITIES = {
    Quantity.DENSITY: Identity("RHONODE-DENSITY", "Mass density", 9001),
    Quantity.SPR: Identity("RHONODE-SPR", "Stopping-power ratio", 9002),
    Quantity.DENSITY_UNCERTAINTY: Identity("RHONODE-DENS-SD", "Uncertainty of mass density", 9003),
    Quantity.CT_ONLY: Identity("RHONODE-CT-ONLY", "Voxels from CT alone", 9006),
    Quantity.SCT: Identity("RHONODE-SCT", "Synthetic CT", 9004),
    Quantity.SCT_UNCERTAINTY: Identity("RHONODE-SCT-SD", "Uncertainty of synthetic CT", 9005),
}
QUANTITY_OF_DEVICE = {identity.device: quantity for quantity, identity in MAP_IDENTITIES.items()}
RIGID_REGISTRATION = Identity("RHONODE-REG", "Rigid registration", 9011)
DEFORMABLE_REGISTRATION = Identity("RHONODE-REG", "Deformable registration", 9012)
STRUCTURED_REPORT = Identity("RHONODE-REPORT", "Checks and verdict", 9021)
PDF_REPORT = Identity("RHONODE-REPORT", "Case report", 9022)
