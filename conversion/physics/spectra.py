"""X-ray spectra, and the CT numbers that they give. Slow to import: keep it off the inference path."""

import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np
import spekpy
from numpy.typing import ArrayLike, NDArray

from conversion.physics.elements import ELEMENTS
from conversion.physics.material import WATER, Material

with warnings.catch_warnings():
    # Importing it would switch on every warning for the whole process.
    import xraydb

ENERGIES_KEV = np.arange(20.5, 150.0)
_ANODE_ANGLE_DEG = 7.0


@cache
def _mass_attenuation_cm2_g(symbol: str) -> NDArray[np.float64]:
    return np.asarray(xraydb.mu_elam(symbol, ENERGIES_KEV * 1000))


@cache
def _elements_cm2_g() -> NDArray[np.float64]:
    return np.array([_mass_attenuation_cm2_g(symbol) for symbol in ELEMENTS])


@cache
def _tube_fluence(kvp: float) -> NDArray[np.float64]:
    energies_kev, fluence = spekpy.Spek(kvp=kvp, th=_ANODE_ANGLE_DEG, dk=1).get_spectrum()
    return np.asarray(np.interp(ENERGIES_KEV, energies_kev, fluence, right=0))


def attenuation_per_mm(material: Material) -> NDArray[np.float64]:
    """The linear attenuation coefficient at each of `ENERGIES_KEV`."""
    return np.asarray(material.density_g_cm3 * material.mass_fractions @ _elements_cm2_g() / 10)


@cache
def monoenergetic_response(energy_kev: float) -> NDArray[np.float64]:
    """Attenuation relative to water for 1 g/cm3 of each element, at one energy."""
    elements = np.array([xraydb.mu_elam(symbol, energy_kev * 1000) for symbol in ELEMENTS])
    return np.asarray(elements / (WATER.mass_fractions @ elements))


@dataclass(frozen=True)
class Beam:
    """A tungsten tube, its filters as (element, millimetres), and an energy-integrating detector."""

    kvp: float
    filters: tuple[tuple[str, float], ...]

    def filtered(self, symbol: str, thickness_mm: float) -> "Beam":
        return Beam(self.kvp, (*self.filters, (symbol, thickness_mm)))

    def spectrum(self, path_mm: ArrayLike) -> NDArray[np.float64]:
        """Each energy's share of the signal behind that much water, (..., energies)."""
        depth = np.multiply.outer(np.asarray(path_mm), attenuation_per_mm(WATER))
        for symbol, thickness_mm in self.filters:
            depth = depth + _filter_per_mm(symbol) * thickness_mm
        signal = _tube_fluence(self.kvp) * ENERGIES_KEV * np.exp(-depth)
        return np.asarray(signal / signal.sum(axis=-1, keepdims=True))

    def response(self, path_mm: ArrayLike) -> NDArray[np.float64]:
        """Attenuation relative to water for 1 g/cm3 of each element, (..., elements)."""
        elements = self.spectrum(path_mm) @ _elements_cm2_g().T
        return np.asarray(elements / (elements @ WATER.mass_fractions)[..., None])

    def ct_number(self, material: Material, path_mm: ArrayLike) -> NDArray[np.float64]:
        """The HU of a small piece of `material` where rays cross `path_mm` of water on average."""
        relative = self.response(path_mm) @ material.mass_fractions * material.density_g_cm3
        return np.asarray(1000 * (relative - 1))


@cache
def _filter_per_mm(symbol: str) -> NDArray[np.float64]:
    return np.asarray(_mass_attenuation_cm2_g(symbol) * xraydb.atomic_density(symbol) / 10)


def plain_beam(kvp: float) -> Beam:
    """A scanner's beam with its usual fixed filtration."""
    return Beam(kvp, (("Al", 8.0),))


def beam_pair(low_kvp: float, high_kvp: float) -> tuple[Beam, Beam]:
    """Typical low and high beams: a gold and tin split filter at one voltage, or tin on the higher of two."""
    low, high = plain_beam(low_kvp), plain_beam(high_kvp)
    if low_kvp == high_kvp:
        return low.filtered("Au", 0.05), high.filtered("Sn", 0.6)
    return low, high.filtered("Sn", 0.4)


BEAM_120_KVP = plain_beam(120)
TWIN_BEAM_LOW, TWIN_BEAM_HIGH = beam_pair(120, 120)
