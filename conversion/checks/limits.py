"""The limits that a site may set, in the `[checks]` table of its settings."""

from pydantic import BaseModel, Field

from conversion.registration.quality import LEAST_AGREEMENT


class CheckLimits(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    min_registration_agreement: float = Field(
        LEAST_AGREEMENT, ge=LEAST_AGREEMENT, le=1, description="How well edges must line up: 0 is chance."
    )
    max_deformation_mm: float = Field(15, ge=0, description="How far a registration may move tissue.")
    min_jacobian: float = Field(0.3, gt=0, le=1, description="How far it may compress tissue. 0 is a fold.")
    min_mr_coverage_percent: float = Field(
        80, ge=0, le=100, description="The share of the CT's body that the MR must cover."
    )
    max_truncation_mm: float = Field(
        30, ge=0, description="How much of the body's outline may lie on the image's edge, in any slice."
    )
    max_metal_ml: float = Field(0.1, ge=0, description="Metal anywhere in the CT, wires and markers too.")
    max_iodine_ml: float = Field(5, ge=0, description="Tissue that holds contrast agent.")
    require_distortion_correction: bool = Field(
        True, description="Hold an MR whose header says that it is uncorrected."
    )
    max_fat_water_swap_ml: float = Field(50, ge=0, description="Tissue with Dixon fat and water exchanged.")
    min_energy_contrast_hu: float = Field(
        20, ge=0, description="How much more the low image must rise than the high one, per 1000 HU."
    )
    max_gas_difference_ml: float = Field(10, ge=0, description="Gas that only the MR or only the CT shows.")
    max_empirical_difference_percent: float = Field(
        2, ge=0, description="The mean distance of the density from the empirical model's."
    )
    max_bulk_difference_hu: float = Field(
        80, ge=0, description="How far from water the mean of an sCT may be, in any 3 cm of the body."
    )
    max_range_difference_mm: float = Field(
        5, ge=0, description="How far range on an sCT may be from that on the CT, for 95% of spots."
    )
