"""CT numbers from composition: the stoichiometric model, Eq. 4 of Chang et al. (2023)."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel

from conversion.physics.elements import ATOMIC_NUMBERS
from conversion.physics.material import ELECTRON_DENSITY_PER_G_CM3, PHOTOELECTRIC_EXPONENT, WATER, Material

COHERENT_EXPONENT = 1.86


def _terms(material: Material) -> tuple[float, float]:
    return (
        material.effective_z(PHOTOELECTRIC_EXPONENT) ** PHOTOELECTRIC_EXPONENT,
        material.effective_z(COHERENT_EXPONENT) ** COHERENT_EXPONENT,
    )


class StoichiometricModel(BaseModel, frozen=True, extra="forbid"):
    """The k of Eq. 4. They belong to one spectrum, and only their ratios matter."""

    k_photoelectric: float
    k_coherent: float
    k_incoherent: float

    @classmethod
    def fit(cls, materials: Sequence[Material], ct_numbers: ArrayLike) -> Self:
        """Least squares in CT number, with no negative k."""
        from scipy.optimize import nnls

        # With water's cross-section scaled to 1, Eq. 4 is linear in the first two k.
        water = np.array(_terms(WATER))
        electron_densities = np.array([material.electron_density for material in materials])
        terms = np.array([_terms(material) for material in materials])
        design = (terms - water) * electron_densities[:, None]
        k, _ = nnls(design, 1 + np.asarray(ct_numbers) / 1000 - electron_densities)
        # Digits beyond these vary between machines, and would give equal fits unequal documents.
        photoelectric, coherent, incoherent = (float(f"{each:.5g}") for each in (*k, 1 - k @ water))
        return cls(k_photoelectric=photoelectric, k_coherent=coherent, k_incoherent=incoherent)

    def response(self) -> NDArray[np.float64]:
        """Attenuation relative to water for 1 g/cm3 of each element: with Eq. 5 and 6, Eq. 4 is their sum."""
        per_electron = (
            self.k_photoelectric * ATOMIC_NUMBERS**PHOTOELECTRIC_EXPONENT
            + self.k_coherent * ATOMIC_NUMBERS**COHERENT_EXPONENT
            + self.k_incoherent
        )
        return np.asarray(
            ELECTRON_DENSITY_PER_G_CM3 * per_electron / (WATER.electron_fractions @ per_electron)
        )

    def attenuation_per_density(self, material: Material) -> float:
        return float(material.mass_fractions @ self.response())

    def ct_number(self, material: Material) -> float:
        return 1000 * (material.density_g_cm3 * self.attenuation_per_density(material) - 1)
