"""Mass density from electron density alone: the empirical model, Eq. 8 of Chang et al. (2023)."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

LEAST_ELECTRON_DENSITY = 0.37
LUNG_G_CM3 = 0.26
INTERCEPT_G_CM3 = -0.1746
SLOPE_G_CM3 = 1.176


def empirical_density(
    electron_density: ArrayLike, *, intercept: float = INTERCEPT_G_CM3, slope: float = SLOPE_G_CM3
) -> NDArray[np.float32]:
    """g/cm3. Everything under `LEAST_ELECTRON_DENSITY` counts as lung, air too."""
    relative = np.asarray(electron_density, dtype=np.float32)
    return np.where(relative >= LEAST_ELECTRON_DENSITY, intercept + slope * relative, np.float32(LUNG_G_CM3))
