"""Registers the volumes of one acquisition to a fixed volume, with no manual start."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean

import numpy as np
from scipy.spatial.transform import Rotation

from conversion.grid import Grid
from conversion.progress import Progress, no_progress
from conversion.registration.agreement import Partners, body_overlap, edge_agreement
from conversion.registration.algebra import inverted, rebased
from conversion.registration.deformable import DeformableSolver
from conversion.registration.pair import Pair
from conversion.registration.pyramid import FINE_MM, MIDDLE_MM, Pyramid, moved
from conversion.registration.quality import Quality
from conversion.registration.rigid import RigidSolver
from conversion.registration.similarity import FEWEST_PROBES
from conversion.registration.transform import Registration, inverse
from conversion.registration.trials import best_trial
from conversion.volume import Volume

# A deformation is kept if it raises the agreement by this share. A body with a symmetry, such as a phantom,
# has too few landmarks to hold one in place, so there it must earn more.
_LEAST_GAIN = 0.015
_LEAST_GAIN_IF_SYMMETRIC = 0.1
_STAGE = "registering"


def register(
    fixed: Volume,
    moving: Sequence[Volume],
    *,
    same_frame: bool,
    deformable: bool = True,
    progress: Progress = no_progress,
) -> Registration:
    """The one transform that takes fixed points to those of all `moving` volumes.

    The search covers every shift. The start is one more candidate, and the value of any motion that the
    images do not constrain: the scanner's coordinates in the `same_frame`, and otherwise centre on centre.
    """
    progress(_STAGE, 0)
    start = np.eye(4)
    if not same_frame:
        start[:3, 3] = moving[0].grid.centre_mm - fixed.grid.centre_mm
    reference, others = Pyramid(fixed), [Pyramid(volume) for volume in moving]
    if others[0].is_ct and not reference.is_ct:
        # The CT supplies the gradients, since it has neither a bias field nor thick slices.
        backwards = _aligned(Pair(others[0], [reference], inverse(start)), deformable, progress)
        registration = inverted(backwards, fixed.grid)
    else:
        registration = _aligned(Pair(reference, others, start), deformable, progress)
    progress(_STAGE, 1)
    return replace(registration, failure=registration.quality.failure)


def overlap_as_placed(first: Grid, second: Grid) -> bool:
    """Whether the boxes around two grids meet in patient coordinates."""
    corners_mm = np.array([first.corners_mm, second.corners_mm])
    return bool((corners_mm.min(axis=1).max(axis=0) < corners_mm.max(axis=1).min(axis=0)).all())


def _aligned(pair: Pair, deformable: bool, progress: Progress) -> Registration:
    trial = best_trial(pair, deformable=deformable)
    progress(_STAGE, 0.4)
    rigid = trial.rigid
    middle, fine = pair.similarity(rigid, MIDDLE_MM, 30_000), pair.similarity(rigid, FINE_MM, 200_000)
    if min(len(middle.probes), len(fine.probes)) < FEWEST_PROBES:
        return Registration(rigid, quality=Quality(overlap=0, outline=0, agreement=0))
    solver = RigidSolver(middle)
    if not trial.is_bent:
        rigid = RigidSolver(fine).refine(solver.refine(rigid, steps=10), steps=4)
    rigid, freedoms = solver.release(rigid, pair.start)
    fresh = {spacing_mm: pair.probes(rigid, spacing_mm, 10_000) for spacing_mm in (MIDDLE_MM, FINE_MM)}

    def measured(partners: Partners, *, smallest_jacobian: float = 1.0) -> Quality:
        bodies = body_overlap(pair.fixed, pair.moving, partners)
        return Quality(
            overlap=bodies.share,
            outline=bodies.outline,
            agreement=fmean(
                edge_agreement(probes, pair.moving, partners, mm) for mm, probes in fresh.items()
            ),
            turn_deg=np.degrees(Rotation.from_matrix(rigid[:3, :3]).magnitude()),
            unconstrained=tuple(map(str, freedoms)),
            smallest_jacobian=smallest_jacobian,
        )

    unbent = Registration(rigid, quality=measured(partial(moved, rigid)))
    if not deformable:
        return unbent
    progress(_STAGE, 0.6)
    points_mm = middle.probes.points_mm
    free_shifts = [freedom.axis for freedom in freedoms if not freedom.is_turn]
    deformation = DeformableSolver(pair.fixed.grid, rigid, points_mm, free_shifts=free_shifts)
    deformation.refine(middle, steps=10)
    deformation.refine(fine, steps=8)
    displacement = deformation.unfolded()
    quality = measured(deformation.partners_mm, smallest_jacobian=displacement.smallest_jacobian)
    # In air and beyond the moving image, the deformation is mere extrapolation.
    tissue_mm = points_mm[middle.fit(deformation.partners_mm(points_mm)).inside].double().numpy()
    least_gain = _LEAST_GAIN_IF_SYMMETRIC if freedoms else _LEAST_GAIN
    if len(tissue_mm) < FEWEST_PROBES or quality.agreement <= (1 + least_gain) * unbent.quality.agreement:
        return unbent
    return rebased(Registration(rigid, displacement, quality), displacement.grid, tissue_mm)
