"""Registers the volumes of one acquisition to a fixed volume, with no manual start."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from statistics import fmean

import numpy as np
from scipy.spatial.transform import Rotation

from conversion.progress import Progress, no_progress
from conversion.registration.agreement import Partners, body_overlap, edge_agreement
from conversion.registration.deformable import DeformableSolver, inverted
from conversion.registration.probes import Probes, choose_probes
from conversion.registration.pyramid import FINE_MM, MIDDLE_MM, Pyramid, moved
from conversion.registration.rigid import Matrix, RigidSolver
from conversion.registration.search import Search
from conversion.registration.similarity import FEWEST_PROBES, Similarity
from conversion.registration.transform import Quality, Registration
from conversion.registration.verdict import judged
from conversion.volume import Volume

# A limb may be raised or rolled by tens of degrees between two scans.
_TURNS = [
    Rotation.from_rotvec(degrees, degrees=True).as_matrix()
    for degrees in product((-36, -18, 0, 18, 36), (-18, 0, 18), (-36, -18, 0, 18, 36))
    if 0 < np.linalg.norm(degrees) < 43
]
# Once a rigid alignment agrees this well, no turn is searched for.
_CONVINCING = 0.2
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

    The search covers every shift. The start matters only to motions that the images do not constrain: it is
    the scanner's coordinates in the `same_frame`, and otherwise centre on centre.
    """
    progress(_STAGE, 0)
    start = np.eye(4)
    if not same_frame:
        start[:3, 3] = moving[0].grid.centre_mm - fixed.grid.centre_mm
    reference, others = Pyramid(fixed), [Pyramid(volume) for volume in moving]
    if others[0].is_ct and not reference.is_ct:
        # The CT supplies the gradients, since it has neither a bias field nor thick slices.
        backwards = _Pair(others[0], [reference], np.linalg.inv(start)).align(deformable, progress)
        registration = replace(inverted(backwards, fixed.grid), quality=backwards.quality)
    else:
        registration = _Pair(reference, others, start).align(deformable, progress)
    progress(_STAGE, 1)
    return judged(registration)


@dataclass(frozen=True, eq=False)
class _Trial:
    rigid: Matrix
    agreement: float
    evidence: float


@dataclass(frozen=True, eq=False)
class _Pair:
    fixed: Pyramid
    moving: Sequence[Pyramid]
    start: Matrix

    def align(self, deformable: bool, progress: Progress) -> Registration:
        rigid = self._best_trial().rigid
        progress(_STAGE, 0.4)
        middle, fine = self._similarity(rigid, MIDDLE_MM, 30_000), self._similarity(rigid, FINE_MM, 200_000)
        if min(len(middle.probes), len(fine.probes)) < FEWEST_PROBES:
            return Registration(rigid, quality=Quality(overlap=0, outline=0, agreement=0))
        solver = RigidSolver(middle)
        rigid = RigidSolver(fine).refine(solver.refine(rigid, steps=10), steps=4)
        rigid, freedoms = solver.release(rigid, self.start)
        unseen = {spacing_mm: self._probes(rigid, spacing_mm, 10_000) for spacing_mm in (MIDDLE_MM, FINE_MM)}

        def quality(partners: Partners) -> Quality:
            bodies = body_overlap(self.fixed, self.moving, partners)
            agreement = fmean(edge_agreement(unseen[mm], self.moving, partners, mm) for mm in unseen)
            unconstrained = tuple(map(str, freedoms))
            return Quality(
                overlap=bodies.share, outline=bodies.outline, agreement=agreement, unconstrained=unconstrained
            )

        registration = Registration(rigid, quality=quality(partial(moved, rigid)))
        if not deformable:
            return registration
        progress(_STAGE, 0.6)
        free_shifts = [freedom.axis for freedom in freedoms if not freedom.is_turn]
        deformation = DeformableSolver(
            self.fixed.grid, rigid, middle.probes.points_mm, free_shifts=free_shifts
        )
        deformation.refine(middle, steps=10)
        deformation.refine(fine, steps=8)
        deformed = Registration(rigid, deformation.unfolded(), quality(deformation.partners_mm))
        least_gain = _LEAST_GAIN_IF_SYMMETRIC if freedoms else _LEAST_GAIN
        return (
            deformed
            if deformed.quality.agreement > (1 + least_gain) * registration.quality.agreement
            else registration
        )

    def _best_trial(self) -> _Trial:
        search = Search(self.fixed, self.moving[0])
        trials = [self._trial(rigid) for rigid in (self.start, *search.best([np.eye(3)], 2))]
        if max(trials, key=lambda trial: trial.evidence).agreement < _CONVINCING:
            trials += [self._trial(rigid) for rigid in search.best(_TURNS, 6)]
        return max(trials, key=lambda trial: trial.evidence)

    def _trial(self, rigid: Matrix) -> _Trial:
        similarity = self._similarity(rigid, MIDDLE_MM, 4000)
        if len(similarity.probes) < FEWEST_PROBES:
            return _Trial(rigid, 0, 0)
        solver = RigidSolver(similarity)
        rigid, _ = solver.release(solver.refine(rigid, steps=20), self.start)
        partners = partial(moved, rigid)
        agreement = edge_agreement(similarity.probes, self.moving, partners, MIDDLE_MM)
        # Chance agreement falls with the root of the volume that is compared.
        shared_ml = body_overlap(self.fixed, self.moving, partners).shared_ml
        return _Trial(rigid, agreement, agreement * shared_ml**0.5)

    def _similarity(self, rigid: Matrix, spacing_mm: float, count: int) -> Similarity:
        return Similarity(self._probes(rigid, spacing_mm, count), self.moving, spacing_mm)

    def _probes(self, rigid: Matrix, spacing_mm: float, count: int) -> Probes:
        corners_mm = np.vstack([image.grid.corners_mm for image in self.moving])
        within_mm = Registration(np.linalg.inv(rigid)).moving_points_mm(corners_mm)
        return choose_probes(self.fixed, spacing_mm, count, within_mm=within_mm)
