"""A material, and the properties that follow from its composition.

Equation numbers are those of Chang et al., "Multimodal imaging-based material mass density estimation for
proton therapy using supervised deep learning" (2023).
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, field_validator

from conversion.physics.elements import ATOMIC_NUMBERS, ELECTRONS_MOL_G, ELEMENTS, EXCITATIONS_EV
from conversion.physics.stopping import stopping_number

PHOTOELECTRIC_EXPONENT = 3.62


class Material(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """`composition` holds each element's share of the mass, on any scale: percent will do."""

    name: str
    density_g_cm3: float = Field(gt=0)
    composition: dict[str, float]

    @field_validator("composition")
    @classmethod
    def _check_composition(cls, composition: dict[str, float]) -> dict[str, float]:
        if unknown := composition.keys() - ELEMENTS.keys():
            raise ValueError(f"unknown elements: {', '.join(sorted(unknown))}")
        if sum(composition.values()) <= 0 or min(composition.values()) < 0:
            raise ValueError("shares of mass must be positive")
        return {symbol: composition[symbol] for symbol in ELEMENTS if composition.get(symbol)}

    @classmethod
    def mixture(cls, name: str, parts: Sequence[tuple["Material", float]]) -> Self:
        """Materials mixed by share of volume."""
        volumes = np.array([volume for _, volume in parts])
        partial = volumes / volumes.sum() @ partial_densities([material for material, _ in parts])
        composition = dict(zip(ELEMENTS, (100 * partial / partial.sum()).tolist(), strict=True))
        return cls(name=name, density_g_cm3=partial.sum(), composition=composition)

    @property
    def mass_fractions(self) -> NDArray[np.float64]:
        """One for each of `ELEMENTS`, summing to 1."""
        shares = np.array([self.composition.get(symbol, 0.0) for symbol in ELEMENTS])
        return np.asarray(shares / shares.sum())

    @property
    def electron_fractions(self) -> NDArray[np.float64]:
        electrons = self.mass_fractions * ELECTRONS_MOL_G
        return np.asarray(electrons / electrons.sum())

    @property
    def electron_density(self) -> float:
        """Relative to water (Eq. 6)."""
        return float(self.density_g_cm3 * self.mass_fractions @ ELECTRON_DENSITY_PER_G_CM3)

    def effective_z(self, exponent: float) -> float:
        """The power mean of the atomic numbers, weighted by electrons (Eq. 5)."""
        return float((self.electron_fractions @ ATOMIC_NUMBERS**exponent) ** (1 / exponent))

    @property
    def is_bone(self) -> bool:
        """Whether X-rays see as much mineral in it as in spongiosa."""
        return self.effective_z(PHOTOELECTRIC_EXPONENT) > 9

    def excitation_ev(self, elements_ev: NDArray[np.float64] = EXCITATIONS_EV) -> float:
        """The mean excitation energy I, by Bragg's additivity rule."""
        return float(np.exp(self.electron_fractions @ np.log(elements_ev)))

    @property
    def spr(self) -> float:
        """Stopping power relative to water at 150 MeV, with ICRU 37 I-values for both."""
        return float(self.density_g_cm3 * self.mass_fractions @ SPR_PER_G_CM3)


def partial_densities(materials: Sequence[Material]) -> NDArray[np.float64]:
    """Each element's g/cm3 in each material, (materials, elements).

    Electron density, stopping power and attenuation are all linear in these.
    """
    return np.array([material.density_g_cm3 * material.mass_fractions for material in materials])


WATER = Material(name="water", density_g_cm3=1.0, composition={"H": 11.19, "O": 88.81})
AIR = Material(name="air", density_g_cm3=0.0012, composition={"N": 75.5, "O": 23.2, "Ar": 1.3})

ELECTRON_DENSITY_PER_G_CM3 = ELECTRONS_MOL_G / (WATER.mass_fractions @ ELECTRONS_MOL_G)
SPR_PER_G_CM3 = (
    ELECTRON_DENSITY_PER_G_CM3
    * np.array([stopping_number(excitation_ev) for excitation_ev in EXCITATIONS_EV])
    / stopping_number(WATER.excitation_ev())
)
