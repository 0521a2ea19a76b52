"""MR images of a tissue map: typical contrast, arbitrary gain, a bias field and Rician noise."""

import numpy as np

from conversion.grid import Grid
from conversion.registration.transform import Registration
from conversion.terms import Role
from conversion.volume import Volume
from models.simulation.fields import SmoothField
from models.simulation.materials import graded
from models.simulation.tissue_map import Tissue, TissueMap

_ROLES = (Role.MR_DIXON_WATER, Role.MR_DIXON_FAT, Role.MR_STIR, Role.MR_T1, Role.MR_T2)
_DARK = ((0.0, 0.0),) * len(_ROLES)
# For each of those roles, the signal of the tissue's lightest and heaviest form. The values are stylised.
_SIGNALS = {
    Tissue.FAT: ((0.06, 0.22), (0.95, 0.72), (0.03, 0.08), (1.00, 0.86), (0.80, 0.68)),
    Tissue.MUSCLE: ((0.66, 0.76), (0.17, 0.03), (0.18, 0.22), (0.44, 0.32), (0.24, 0.14)),
    Tissue.SKIN: ((0.62, 0.66), (0.06, 0.04), (0.22, 0.24), (0.40, 0.40), (0.22, 0.22)),
    Tissue.GLAND: ((0.80, 0.76), (0.02, 0.02), (0.46, 0.32), (0.30, 0.36), (0.50, 0.30)),
    Tissue.BLOOD: ((0.78, 0.78), (0.01, 0.01), (0.40, 0.40), (0.28, 0.28), (0.12, 0.12)),
    Tissue.URINE: ((0.86, 0.86), (0.00, 0.00), (1.00, 0.98), (0.14, 0.14), (1.00, 0.98)),
    Tissue.FAECES: ((0.70, 0.74), (0.16, 0.02), (0.45, 0.15), (0.45, 0.25), (0.45, 0.18)),
    Tissue.CARTILAGE: ((0.72, 0.72), (0.01, 0.01), (0.38, 0.32), (0.34, 0.34), (0.36, 0.30)),
    Tissue.MARROW: ((0.15, 0.32), (0.76, 0.32), (0.05, 0.18), (0.88, 0.50), (0.66, 0.36)),
    Tissue.CORTEX: ((0.18, 0.02), (0.16, 0.01), (0.08, 0.01), (0.24, 0.03), (0.17, 0.02)),
    Tissue.IODINE: ((0.78, 0.78), (0.01, 0.01), (0.40, 0.40), (0.28, 0.28), (0.12, 0.12)),
}
_BIAS_LENGTH_MM = 220.0
_BRIGHTEST = 4095


def scan_mr(
    anatomy: TissueMap,
    role: Role,
    grid: Grid,
    ct_from_mr: Registration,
    *,
    coil_seed: int,
    rng: np.random.Generator,
) -> Volume:
    """An int16 image on `grid`. Scans with one `coil_seed` share their bias field, gain and noise level."""
    coil = np.random.default_rng(coil_seed)
    gain, noise, unevenness = coil.uniform(500, 1400), coil.uniform(0.008, 0.016), coil.uniform(0.06, 0.14)
    bias = np.exp(unevenness * SmoothField(coil, grid, _BIAS_LENGTH_MM)[:])
    if role not in (Role.MR_DIXON_WATER, Role.MR_DIXON_FAT):
        gain *= rng.uniform(0.6, 1.4)

    signals = graded([_SIGNALS.get(tissue, _DARK)[_ROLES.index(role)] for tissue in Tissue])
    signal = anatomy.render(signals).resampled(grid, outside=0, transform=ct_from_mr.to_sitk()).voxels
    real, imaginary = noise * rng.standard_normal((2, *grid.shape), np.float32)
    magnitude = gain * np.sqrt((signal * bias + real) ** 2 + imaginary**2)
    return Volume(np.rint(magnitude.clip(max=_BRIGHTEST)).astype(np.int16), grid)
