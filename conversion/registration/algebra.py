"""Other ways to write the same registration."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from conversion.grid import Grid, transformed
from conversion.registration.deformable import covering_lattice
from conversion.registration.transform import Displacement, Registration, inverse

_INVERSION_STEPS = 8


def rebased(registration: Registration, lattice: Grid, tissue_mm: NDArray[np.float64]) -> Registration:
    """The same mapping, with as much of the motion of (n, 3) points as possible in its rigid part.

    A system that reads only the rigid part then gets the best one.
    """
    partners_mm = registration.moving_points_mm(tissue_mm)
    centre_mm, partners_centre_mm = tissue_mm.mean(axis=0), partners_mm.mean(axis=0)
    turn, _ = Rotation.align_vectors(partners_mm - partners_centre_mm, tissue_mm - centre_mm)
    rigid = np.eye(4)
    rigid[:3, :3] = turn.as_matrix()
    rigid[:3, 3] = partners_centre_mm - turn.apply(centre_mm)
    nodes_mm = lattice.voxel_centres_mm
    vectors_mm = (registration.moving_points_mm(nodes_mm) - rigid[:3, 3]) @ rigid[:3, :3] - nodes_mm
    displacement = Displacement(vectors_mm.astype(np.float32), lattice)
    largest_mm = float(np.linalg.norm(displacement.at(tissue_mm), axis=1).max())
    quality = registration.quality.model_copy(update={"largest_deformation_mm": largest_mm})
    return Registration(rigid, displacement, quality)


def inverted(registration: Registration, grid: Grid) -> Registration:
    """The transform that undoes this one, for a fixed image on `grid`."""
    rigid = inverse(registration.rigid)
    if registration.displacement is None:
        return replace(registration, rigid=rigid)
    lattice = covering_lattice(grid)
    targets_mm = transformed(rigid, lattice.voxel_centres_mm)
    back_mm = -registration.displacement.at(targets_mm)
    for _ in range(_INVERSION_STEPS):
        # Full steps would swing for ever where tissue is stretched to twice its length.
        back_mm -= 0.7 * (back_mm + registration.displacement.at(targets_mm + back_mm))
    displacement = Displacement((back_mm @ rigid[:3, :3]).astype(np.float32), lattice)
    quality = registration.quality.model_copy(update={"smallest_jacobian": displacement.smallest_jacobian})
    return Registration(rigid, displacement, quality)
