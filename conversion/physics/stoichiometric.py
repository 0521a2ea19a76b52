"""CT numbers from composition: the stoichiometric model, Eq. 4 of Chang et al. (2023)."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel

from conversion.physics.material import WATER, Material

PHOTOELECTRIC_EXPONENT = 3.62
COHERENT_EXPONENT = 1.86


def _terms(material: Material) -> tuple[float, float, float]:
    return (
        material.effective_z(PHOTOELECTRIC_EXPONENT) ** PHOTOELECTRIC_EXPONENT,
        material.effective_z(COHERENT_EXPONENT) ** COHERENT_EXPONENT,
        1.0,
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
        design = (np.array([_terms(material) for material in materials]) - water) * electron_densities[
            :, None
        ]
        k, _ = nnls(design[:, :2], 1 + np.asarray(ct_numbers) / 1000 - electron_densities)
        # Digits beyond these vary between machines, and would give equal fits unequal documents.
        photoelectric, coherent, incoherent = (float(f"{each:.5g}") for each in (*k, 1 - k @ water[:2]))
        return cls(k_photoelectric=photoelectric, k_coherent=coherent, k_incoherent=incoherent)

    def attenuation_per_density(self, material: Material) -> float:
        """Attenuation relative to water that each g/cm3 of this composition gives."""
        k = (self.k_photoelectric, self.k_coherent, self.k_incoherent)
        per_electron = np.dot(k, _terms(material)) / np.dot(k, _terms(WATER))
        return float(per_electron * material.electron_density / material.density_g_cm3)

    def ct_number(self, material: Material) -> float:
        return 1000 * (material.density_g_cm3 * self.attenuation_per_density(material) - 1)
