"""A coarse copy of a job's CT, on which the checks are quick and little troubled by noise."""

from collections.abc import Mapping

import numpy as np

from conversion.body import ct_body
from conversion.calibration.spectral import SpectralMaps, require_one_grid
from conversion.checks.check import Check
from conversion.checks.ct_content import check_contrast_header, check_energy_order, check_iodine, check_metal
from conversion.checks.geometry import check_truncation
from conversion.errors import InputError
from conversion.terms import Role
from conversion.volume import Volume
from models.density.inference import METAL_HU
from node.pipeline.job import Job

SURVEY_MM = 3.0
_TRUNCATION_STEP_MM = 5.0


class CtSurvey:
    """`spectral` is None for a single-energy CT."""

    def __init__(self, job: Job, volumes: Mapping[Role, Volume]) -> None:
        self.role = Role.CT if Role.CT in volumes else Role.CT_HIGH
        self._job, self._full_size = job, volumes[self.role]
        self.ct = self._full_size.pooled(SURVEY_MM)
        self.body = ct_body(self.ct)
        if not self.body.any():
            raise InputError(f"{job.stacks[self.role].label} shows only air. Send the patient's scan.")
        metal_voxels = sum(np.count_nonzero(plane >= METAL_HU) for plane in self._full_size.voxels)
        self.metal_ml = metal_voxels * self._full_size.grid.voxel_ml
        self.spectral: SpectralMaps | None = None
        if self.role is Role.CT_HIGH:
            require_one_grid(volumes[Role.CT_LOW], self._full_size)
            self._low = volumes[Role.CT_LOW].pooled(SURVEY_MM)
            self.spectral = job.dual_energy_calibration().spectral.maps(self._low, self.ct)

    def checks(self) -> list[Check]:
        """Those that need only the CT."""
        limits = self._job.limits
        # With whole pixels, since a block at the edge can hold skin that the edge does not cut.
        step = max(1, round(_TRUNCATION_STEP_MM / self._full_size.grid.spacing_mm[2]))
        slices = self._full_size.slab(slice(None, None, step))
        checks = [
            check_truncation(Volume(ct_body(slices), slices.grid), limits, modality="CT"),
            check_metal(self.metal_ml, limits),
            check_contrast_header(stack for role, stack in self._job.stacks.items() if not role.is_mr),
        ]
        if self.spectral is not None:
            checks += [
                check_energy_order(self._low, self.ct, self.body, limits),
                check_iodine(self.spectral, self.body, self.ct.grid, limits),
            ]
        return checks
