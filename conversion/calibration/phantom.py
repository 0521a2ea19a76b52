"""A dual-energy scan of a phantom, with its inserts found."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from conversion.calibration.documents import Insert, Reading
from conversion.calibration.locate import Placement, locate_inserts
from conversion.calibration.spectral import SpectralModel, require_one_grid
from conversion.calibration.tables import find_table, read_inserts
from conversion.dicom.choice import stacks_by_role
from conversion.dicom.folders import find_stacks
from conversion.dicom.patterns import RolePatterns
from conversion.dicom.pixels import load_volume
from conversion.dicom.series import SeriesInfo
from conversion.dicom.stack import Stack
from conversion.errors import InputError
from conversion.physics.stoichiometric import StoichiometricModel
from conversion.terms import Role
from conversion.volume import Volume

# Eq. 4 for a typical high beam: near enough to tell one insert from another on any scanner.
_TYPICAL_HIGH_BEAM = StoichiometricModel(k_photoelectric=1.7e-5, k_coherent=6e-4, k_incoherent=0.952)


@dataclass(frozen=True, eq=False)
class PhantomScan:
    """`label` names the scan in messages."""

    label: str
    low: Volume
    high: Volume
    low_info: SeriesInfo
    high_info: SeriesInfo
    placement: Placement

    @classmethod
    def locate(
        cls,
        label: str,
        low: Volume,
        high: Volume,
        low_info: SeriesInfo,
        high_info: SeriesInfo,
        inserts: Sequence[Insert],
    ) -> Self:
        require_one_grid(low, high)
        expected_hu = [_TYPICAL_HIGH_BEAM.ct_number(insert.material) for insert in inserts]
        try:
            return cls(label, low, high, low_info, high_info, locate_inserts(high, inserts, expected_hu))
        except InputError as error:
            raise InputError(f"{label}: {error}") from error

    @classmethod
    def load(cls, folder: Path, stacks: Sequence[Stack], inserts: Sequence[Insert]) -> Self:
        """From the low and high pair among a folder's stacks."""
        try:
            low, high = stacks_by_role(stacks, (Role.CT_LOW, Role.CT_HIGH)).values()
        except InputError as error:
            raise InputError(f"{folder}: {error}") from error
        return cls.locate(str(folder), load_volume(low), load_volume(high), low.info, high.info, inserts)

    @classmethod
    def from_folder(cls, folder: Path, patterns: RolePatterns) -> Self:
        """From a folder that holds the pair and its table of inserts."""
        inserts = read_inserts(find_table(folder))
        return cls.load(folder, find_stacks([folder], patterns), inserts)

    @property
    def diameter_mm(self) -> float:
        """That of a water cylinder which attenuates as much as the middle usable slice."""
        relative = 1 + self.high.voxels[self._middle] / 1000
        column_mm, row_mm, _ = self.high.grid.spacing_mm
        return float(2 * np.sqrt(relative[relative > 0.05].sum() * column_mm * row_mm / np.pi))

    def readings(self, spectral: SpectralModel) -> list[Reading]:
        middle = slice(self._middle, self._middle + 1)
        paths_mm = spectral.path_mm(self.low.slab(middle), self.high.slab(middle))[0]
        readings = []
        for number, insert in enumerate(self.placement.inserts):
            core = slices, rows, columns = self.placement.core(number)
            reading = Reading(
                insert=insert,
                low_hu=round(float(self.low.voxels[core].mean()), 2),
                high_hu=round(float(self.high.voxels[core].mean()), 2),
                path_mm=round(float(paths_mm[rows, columns][slices == self._middle].mean())),
            )
            readings.append(reading)
        return readings

    @property
    def _middle(self) -> int:
        return int(self.placement.slices[len(self.placement.slices) // 2])
