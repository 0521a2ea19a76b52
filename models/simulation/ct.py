"""CT images of a tissue map: polychromatic CT numbers, beam hardening and noise, but no streaks."""

import numpy as np
from numpy.typing import NDArray

from conversion.calibration.spectral import HARDENING_PER_EXCESS, MONOENERGETIC_KEV
from conversion.physics.hardening import mean_path_mm
from conversion.physics.material import Material, partial_densities
from conversion.physics.spectra import BEAM_120_KVP, TWIN_BEAM_HIGH, TWIN_BEAM_LOW, monoenergetic_response
from conversion.terms import Role
from conversion.volume import Volume
from models.simulation.materials import Palette, tabulate
from models.simulation.tissue_map import SLAB_SLICES, TissueMap, blurred

_BEAMS = {Role.CT: BEAM_120_KVP, Role.CT_LOW: TWIN_BEAM_LOW, Role.CT_HIGH: TWIN_BEAM_HIGH}
_NOISE_HU = {Role.CT: 8.0, Role.CT_LOW: 10.0, Role.CT_HIGH: 10.0}
_SCANNER_RANGE_HU = (-1024, 3071)
_PATH_STEP_MM = 5.0
_PATHS_MM = np.arange(0, 1200, _PATH_STEP_MM)
_PATH_STRIDE = 4


def ct_numbers(anatomy: TissueMap, palette: Palette, role: Role) -> Volume:
    """Float32 HU without noise."""
    beam = _BEAMS[role]
    by_path = tabulate(palette, lambda material: beam.ct_number(material, _PATHS_MM))
    response = monoenergetic_response(MONOENERGETIC_KEV)

    def hardening_power(material: Material) -> float:
        excess = (partial_densities([material]) @ response).item() - material.electron_density
        return material.electron_density + HARDENING_PER_EXCESS * excess

    powers = tabulate(palette, hardening_power)
    voxels = np.empty(anatomy.grid.shape, np.float32)
    for slices in anatomy.grid.slabs(SLAB_SLICES):
        slab = anatomy.slab(slices)
        steps = np.rint(_path_mm(slab, powers) / _PATH_STEP_MM).clip(0, len(_PATHS_MM) - 1).astype(np.intp)
        voxels[slices] = blurred(by_path[slab.tissues, slab.grades, steps])
    return Volume(voxels, anatomy.grid)


def scan_ct(anatomy: TissueMap, palette: Palette, role: Role, rng: np.random.Generator) -> Volume:
    """Int16 HU, as the scanner stores them."""
    voxels = np.empty(anatomy.grid.shape, np.int16)
    for stored, exact in zip(voxels, ct_numbers(anatomy, palette, role).voxels, strict=True):
        noisy = exact + _NOISE_HU[role] * rng.standard_normal(exact.shape, np.float32)
        stored[:] = np.rint(noisy.clip(*_SCANNER_RANGE_HU))
    return Volume(voxels, anatomy.grid)


def _path_mm(slab: TissueMap, powers: NDArray[np.float32]) -> NDArray[np.float32]:
    column_mm, row_mm, _ = slab.grid.spacing_mm
    _, rows, columns = slab.grid.shape
    coarse = np.s_[:, 1::_PATH_STRIDE, 1::_PATH_STRIDE]
    sampled = powers[slab.tissues[coarse], slab.grades[coarse]]
    path_mm = mean_path_mm(sampled, (row_mm * _PATH_STRIDE, column_mm * _PATH_STRIDE))
    by_row = path_mm.take(np.arange(rows) // _PATH_STRIDE, axis=1, mode="clip")
    return by_row.take(np.arange(columns) // _PATH_STRIDE, axis=2, mode="clip")
