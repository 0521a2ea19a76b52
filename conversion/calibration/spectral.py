"""From a low and a high image to quantities that no longer depend on the scanner or the patient's size.

Each beam sees `electron density + slope x excess`, relative to water. The excess is what the material
attenuates at 80 keV beyond its electron density: 0 in water, negative in fat, large in bone. A beam's slope
falls as it hardens, so it is tabulated against the mean water path through the voxel.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, model_validator

from conversion.errors import InputError
from conversion.physics.hardening import mean_path_mm
from conversion.physics.material import PHOTOELECTRIC_EXPONENT, WATER
from conversion.terms import AIR_HU
from conversion.volume import Volume

MONOENERGETIC_KEV = 80.0

# A millimetre of unit excess hardens the beams like this much water. Found by back-projecting disc phantoms.
HARDENING_PER_EXCESS = 11.5
TYPICAL_PATH_MM = 250.0
_BLOCK_PIXELS = 4
# Fitted to the reference tissues: the fatty ones, then those with more mineral than water.
_Z_POWER_PER_EXCESS = (28_600.0, 40_700.0)


class SpectralMaps(NamedTuple):
    """Both are relative to water: `monoenergetic` is 1 + HU / 1000 at 80 keV."""

    electron_density: NDArray[np.float32]
    monoenergetic: NDArray[np.float32]

    @property
    def excess(self) -> NDArray[np.float32]:
        return self.monoenergetic - self.electron_density

    @property
    def effective_z(self) -> NDArray[np.float32]:
        """Eq. 5 with the exponent 3.62, for tissue. Noisy in single voxels, and without meaning in air."""
        share = self.excess / np.maximum(self.electron_density, 0.05)
        rise = share * np.where(share < 0, *_Z_POWER_PER_EXCESS)
        power = WATER.effective_z(PHOTOELECTRIC_EXPONENT) ** PHOTOELECTRIC_EXPONENT + rise
        return np.asarray(np.maximum(power, 1) ** (1 / PHOTOELECTRIC_EXPONENT), dtype=np.float32)


class SpectralModel(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """`low_water_hu` and `high_water_hu` are what the scanner reads in water."""

    paths_mm: tuple[float, ...]
    low_slopes: tuple[float, ...]
    high_slopes: tuple[float, ...]
    low_water_hu: float = 0.0
    high_water_hu: float = 0.0
    hardening_per_excess: float = HARDENING_PER_EXCESS

    @model_validator(mode="after")
    def _check_table(self) -> Self:
        rows = list(zip(self.paths_mm, self.low_slopes, self.high_slopes, strict=True))
        if not rows or any(low <= high for _, low, high in rows):
            raise ValueError("the low beam's slope must exceed the high beam's at every path")
        return self

    def decompose(self, low_hu: ArrayLike, high_hu: ArrayLike, path_mm: ArrayLike) -> SpectralMaps:
        """The maps of CT numbers whose hardening is known."""
        return self._solve(np.asarray(low_hu), np.asarray(high_hu), *self._weights(path_mm))

    def maps(self, low: Volume, high: Volume) -> SpectralMaps:
        """The maps of whole slices. Any run of slices will do, but no crop that cuts the patient."""
        weights = (_spread(weight, low) for weight in self._weights(self._block_paths_mm(low, high)))
        return self._solve(low.voxels, high.voxels, *weights)

    def path_mm(self, low: Volume, high: Volume) -> NDArray[np.float32]:
        """The water path that would harden the beams as they are hardened at each voxel."""
        return _spread(self._block_paths_mm(low, high), low)

    def _block_paths_mm(self, low: Volume, high: Volume) -> NDArray[np.float32]:
        require_one_grid(low, high)
        typical = self.decompose(_block_means(low.voxels), _block_means(high.voxels), TYPICAL_PATH_MM)
        hardening = typical.electron_density + self.hardening_per_excess * typical.excess
        # Noise in air, and padding outside the field of view, harden nothing.
        hardening *= typical.monoenergetic > 0.02
        column_mm, row_mm, _ = low.grid.spacing_mm
        return mean_path_mm(hardening, (row_mm * _BLOCK_PIXELS, column_mm * _BLOCK_PIXELS))

    def _weights(self, path_mm: ArrayLike) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """How much of (low - high) to add to high, for electron density and for 80 keV."""
        low, high = np.array(self.low_slopes), np.array(self.high_slopes)
        electron, monoenergetic = (
            np.asarray(np.interp(np.asarray(path_mm, float), self.paths_mm, weight), dtype=np.float32)
            for weight in (-high / (low - high), (1 - high) / (low - high))
        )
        return electron, monoenergetic

    def _solve(
        self,
        low_hu: NDArray[np.generic],
        high_hu: NDArray[np.generic],
        electron_weight: NDArray[np.float32],
        monoenergetic_weight: NDArray[np.float32],
    ) -> SpectralMaps:
        high = _relative(high_hu, self.high_water_hu)
        difference = _relative(low_hu, self.low_water_hu)
        difference -= high
        return SpectralMaps(high + electron_weight * difference, high + monoenergetic_weight * difference)


def require_one_grid(first: Volume, second: Volume) -> None:
    if not first.grid.matches(second.grid):
        raise InputError(
            f"The dual-energy images lie on different grids, of {first.grid.shape} and "
            f"{second.grid.shape} voxels. Reconstruct them with the same field of view and slices."
        )


def _relative(hu: NDArray[np.generic], water_hu: float) -> NDArray[np.float32]:
    relative = hu.astype(np.float32)
    relative += 1000
    relative *= 1 / (1000 + water_hu)
    return relative


def _block_means(hu: NDArray[np.generic]) -> NDArray[np.float32]:
    margins = [(0, 0), *((0, -count % _BLOCK_PIXELS) for count in hu.shape[1:])]
    padded = np.pad(hu.astype(np.float32), margins, constant_values=AIR_HU)
    slices, _, columns = padded.shape
    rows = padded.reshape(slices, -1, _BLOCK_PIXELS, columns).sum(axis=2)
    # NumPy is slow to sum along a short last axis.
    sums = sum(rows[..., offset::_BLOCK_PIXELS] for offset in range(_BLOCK_PIXELS))
    return np.asarray(sums / _BLOCK_PIXELS**2, dtype=np.float32)


def _spread(blocks: NDArray[np.float32], volume: Volume) -> NDArray[np.float32]:
    _, rows, columns = volume.grid.shape
    return blocks.repeat(_BLOCK_PIXELS, axis=2).repeat(_BLOCK_PIXELS, axis=1)[:, :rows, :columns]
