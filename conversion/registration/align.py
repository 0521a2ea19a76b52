"""Registers the volumes of one acquisition to a fixed volume, with no manual start."""

from collections.abc import Sequence

import numpy as np

from conversion.grid import Grid
from conversion.progress import Progress, no_progress
from conversion.registration.deformable import DeformableSolver, covering_lattice
from conversion.registration.pyramid import COARSE_MM, FINE_MM, MIDDLE_MM, Pyramid
from conversion.registration.rigid import Matrix, RigidSolver, moved, shifted
from conversion.registration.search import likely_shifts_mm
from conversion.registration.similarity import Similarity, choose_probes
from conversion.registration.transform import Displacement, Registration
from conversion.volume import Volume


def register(
    fixed: Volume,
    moving: Sequence[Volume],
    *,
    same_frame: bool,
    deformable: bool = True,
    progress: Progress = no_progress,
) -> Registration:
    """The one transform that takes fixed points to those of all `moving` volumes."""
    reference, others = Pyramid(fixed), [Pyramid(volume) for volume in moving]
    if others[0].is_ct and not reference.is_ct:
        return _inverted(_align(others[0], [reference], same_frame, deformable), fixed.grid)
    return _align(reference, others, same_frame, deformable)


def _similarity(fixed, moving, rigid, spacing_mm, count):
    inverse = np.linalg.inv(rigid)
    within = moving[0].grid.corners_mm @ inverse[:3, :3].T + inverse[:3, 3]
    return Similarity(choose_probes(fixed, spacing_mm, count, within_mm=within), moving, spacing_mm)


def _align(fixed, moving, same_frame, deformable):
    starts = [np.eye(4)] if same_frame else []
    starts += [shifted(np.eye(4), shift) for shift in likely_shifts_mm(fixed, moving[0], 4)]
    best = []
    for start in starts:
        solver = RigidSolver(_similarity(fixed, moving, start, MIDDLE_MM, 5000))
        rigid = solver.refine(start, steps=25)
        fit = solver.fit(rigid)
        best.append((fit.information, rigid))
    rigid = max(best[:1] if same_frame else best, key=lambda pair: pair[0])[1]
    middle = _similarity(fixed, moving, rigid, MIDDLE_MM, 30000)
    rigid = RigidSolver(middle).refine(rigid, steps=15)
    if not deformable:
        return Registration(rigid)
    solver = DeformableSolver(fixed.grid, rigid, middle.probes.points_mm)
    solver.refine(middle, steps=10)
    solver.refine(_similarity(fixed, moving, rigid, FINE_MM, 100000), steps=8)
    return Registration(rigid, solver.displacement())


def _inverted(registration: Registration, grid: Grid) -> Registration:
    """The same registration with the images' parts exchanged, for a fixed image on `grid`."""
    rigid = np.linalg.inv(registration.rigid)
    if registration.displacement is None:
        return Registration(rigid, None, registration.quality, registration.failure)
    lattice = covering_lattice(grid)
    nodes_mm = lattice.points_mm(np.moveaxis(np.indices(lattice.shape)[::-1], 0, -1))
    targets_mm = Registration(rigid).moving_points_mm(nodes_mm)
    back_mm = np.zeros_like(targets_mm)
    for _ in range(10):
        back_mm = -registration.displacement.at(targets_mm + back_mm)
    displacement = Displacement((back_mm @ rigid[:3, :3]).astype(np.float32), lattice)
    return Registration(rigid, displacement, registration.quality, registration.failure)
