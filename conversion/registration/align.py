"""Registers the volumes of one acquisition to a fixed volume, with no manual start."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from conversion.progress import Progress, no_progress
from conversion.registration.agreement import Partners, body_ml, edge_agreement, shared_body_ml
from conversion.registration.deformable import DeformableSolver, inverted
from conversion.registration.probes import choose_probes
from conversion.registration.pyramid import FINE_MM, MIDDLE_MM, Pyramid, moved
from conversion.registration.rigid import Matrix, RigidSolver
from conversion.registration.search import Search
from conversion.registration.similarity import FEWEST_PROBES, Similarity
from conversion.registration.transform import Quality, Registration
from conversion.volume import Volume

LEAST_AGREEMENT = 0.12
LEAST_OVERLAP = 0.3

# A limb may be raised or rolled by tens of degrees between two scans.
_TURNS = [
    Rotation.from_rotvec(degrees, degrees=True).as_matrix()
    for degrees in product((-36, -18, 0, 18, 36), (-18, 0, 18), (-36, -18, 0, 18, 36))
    if 0 < np.linalg.norm(degrees) < 43
]
# Once a rigid alignment agrees this well, no turn is searched for.
_CONVINCING = 0.25
# A deformation that adds less than this share of information, at probes that it never saw, is noise.
_LEAST_GAIN = 0.02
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
    return _judged(registration)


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
        middle, fine, unseen = (
            self._similarity(rigid, spacing_mm, count)
            for spacing_mm, count in ((MIDDLE_MM, 30_000), (FINE_MM, 200_000), (FINE_MM, 15_000))
        )
        if min(len(middle.probes), len(unseen.probes)) < FEWEST_PROBES:
            return Registration(rigid, quality=Quality(overlap=0, agreement=0))
        rigid = RigidSolver(middle).refine(rigid, steps=10)
        rigid, freedoms = RigidSolver(middle).release(RigidSolver(fine).refine(rigid, steps=4), self.start)
        partners: Partners = partial(moved, rigid)
        displacement = None
        if deformable:
            progress(_STAGE, 0.6)
            free_shifts = [freedom.axis for freedom in freedoms if not freedom.is_turn]
            solver = DeformableSolver(
                self.fixed.grid, rigid, middle.probes.points_mm, free_shifts=free_shifts
            )
            solver.refine(middle, steps=10)
            solver.refine(fine, steps=8)
            solver.unfold()
            if _information(unseen, solver.partners_mm) > (1 + _LEAST_GAIN) * _information(unseen, partners):
                partners, displacement = solver.partners_mm, solver.displacement()
        smaller_ml = min(body_ml(self.fixed), body_ml(self.moving[0]))
        quality = Quality(
            overlap=min(shared_body_ml(self.fixed, self.moving[0], partners) / max(smaller_ml, 1), 1),
            agreement=edge_agreement(unseen.probes, self.moving, partners, FINE_MM),
            unconstrained=tuple(map(str, freedoms)),
        )
        return Registration(rigid, displacement, quality)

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
        return _Trial(
            rigid, agreement, agreement * shared_body_ml(self.fixed, self.moving[0], partners) ** 0.5
        )

    def _similarity(self, rigid: Matrix, spacing_mm: float, count: int) -> Similarity:
        corners_mm = np.vstack([image.grid.corners_mm for image in self.moving])
        within_mm = Registration(np.linalg.inv(rigid)).moving_points_mm(corners_mm)
        return Similarity(
            choose_probes(self.fixed, spacing_mm, count, within_mm=within_mm), self.moving, spacing_mm
        )


def _information(similarity: Similarity, partners: Partners) -> float:
    partners_mm = partners(similarity.probes.points_mm)
    similarity.correct_bias(partners_mm)
    return similarity.fit(partners_mm).information


def _judged(registration: Registration) -> Registration:
    quality = registration.quality
    if (displacement := registration.displacement) is not None:
        largest_mm = float(np.linalg.norm(displacement.vectors_mm, axis=-1).max())
        figures = {"largest_deformation_mm": largest_mm, "smallest_jacobian": displacement.smallest_jacobian}
        quality = quality.model_copy(update=figures)
    failure = None
    if quality.agreement < LEAST_AGREEMENT:
        failure = (
            f"the images' edges agree by {quality.agreement:.2f}, and at least {LEAST_AGREEMENT} is needed: "
            "check that both show the same part of the same patient"
        )
    elif quality.overlap < LEAST_OVERLAP:
        failure = (
            f"the images share {quality.overlap:.0%} of the smaller body, and at least {LEAST_OVERLAP:.0%} "
            "is needed: use scans that cover the same region"
        )
    elif quality.smallest_jacobian <= 0:
        failure = (
            f"the deformation folds (Jacobian {quality.smallest_jacobian:.2f}): check the patient's posture"
        )
    return replace(registration, quality=quality, failure=failure)
