"""A proton beam in water, from the Bethe formula. Nothing here is fitted to a simulation."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from conversion.physics.stopping import ELECTRON_MASS_EV, PROTON_MASS_MEV, stopping_number

WATER_EXCITATION_EV = 75.0
ENERGY_SIGMA = 0.007

# 4 pi N_A r_e^2 m_e c^2, times water's electrons per gram and its density.
_BETHE_MEV_PER_MM = 0.0307075 * 0.55509
# The formula fails below 1 MeV. That last stretch, and the ratio of depth to path, are NIST PSTAR's.
_LOWEST_MEV, _LOWEST_RANGE_MM = 1.0, 0.025
_DETOUR = 0.9988
# Nuclear reactions (Bortfeld 1997): the fluence lost per millimetre, and the share of it that is local dose.
_NUCLEAR_PER_MM, _NUCLEAR_LOCAL = 0.0012, 0.6
_RADIATION_LENGTH_MM = 360.8
_HIGHLAND_MEV = 14.1
_STEP_MM = 0.02


@dataclass(frozen=True, eq=False)
class BraggCurve:
    """Tables over depth in water. `scatter_mm2` is the lateral variance that scattering has added."""

    range_mm: float
    dose_mev_per_mm: NDArray[np.float32]
    scatter_mm2: NDArray[np.float32]

    def dose(self, depth_mm: NDArray[np.float32]) -> NDArray[np.float32]:
        return self.dose_mev_per_mm.take(_steps(depth_mm), mode="clip")

    def scatter(self, depth_mm: NDArray[np.float32]) -> NDArray[np.float32]:
        return self.scatter_mm2.take(_steps(depth_mm), mode="clip")


def _steps(depth_mm: NDArray[np.float32]) -> NDArray[np.intp]:
    return (depth_mm * (1 / _STEP_MM)).astype(np.intp)


@cache
def bragg_curve(energy_mev: float) -> BraggCurve:
    energies = np.geomspace(_LOWEST_MEV, energy_mev, 2000)
    gamma = 1 + energies / PROTON_MASS_MEV
    beta_squared = 1 - gamma**-2
    numbers = np.array([stopping_number(WATER_EXCITATION_EV, energy) for energy in energies])
    stopping = _BETHE_MEV_PER_MM * numbers / beta_squared
    steps_mm = np.diff(energies) * (1 / stopping[1:] + 1 / stopping[:-1]) / 2
    ranges_mm = _DETOUR * np.cumsum([_LOWEST_RANGE_MM, *steps_mm])
    range_mm = float(ranges_mm[-1])

    # Bohr's straggling with its relativistic factor, and the beam's own spread of energy.
    loss_variance = _BETHE_MEV_PER_MM * ELECTRON_MASS_EV / 1e6 * gamma**2 * (1 - beta_squared / 2)
    straggling_mm2 = np.trapezoid(loss_variance / stopping**3, energies)
    sigma_mm = np.sqrt(straggling_mm2 + (ENERGY_SIGMA * energy_mev / stopping[-1]) ** 2)

    edges_mm = np.arange(0, range_mm + 6 * sigma_mm, _STEP_MM)
    left_mev = np.interp(range_mm - edges_mm, [0, *ranges_mm], [0, *energies])
    fluence = 1 + _NUCLEAR_PER_MM * (range_mm - edges_mm[1:])
    dose = -np.diff(left_mev) / _STEP_MM * fluence + _NUCLEAR_LOCAL * _NUCLEAR_PER_MM * left_mev[1:]
    dose = gaussian_filter1d(dose / fluence[0], sigma_mm / _STEP_MM, mode="nearest")
    return BraggCurve(range_mm, dose.astype(np.float32), _scatter_mm2(left_mev))


def _scatter_mm2(left_mev: NDArray[np.float64]) -> NDArray[np.float32]:
    """Fermi-Eyges theory with Highland's constant: three integrals of the scattering power over depth."""
    moving_mev = left_mev[left_mev > _LOWEST_MEV]
    momentum_speed_mev = moving_mev * (moving_mev + 2 * PROTON_MASS_MEV) / (moving_mev + PROTON_MASS_MEV)
    power = (_HIGHLAND_MEV / momentum_speed_mev) ** 2 / _RADIATION_LENGTH_MM
    return np.asarray(2 * power.cumsum().cumsum().cumsum() * _STEP_MM**3, dtype=np.float32)
