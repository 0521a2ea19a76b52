"""Chooses among the search's candidates by aligning each of them roughly."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from conversion.registration.agreement import Partners, body_overlap, edge_agreement
from conversion.registration.deformable import DeformableSolver
from conversion.registration.pair import Pair
from conversion.registration.probes import Probes
from conversion.registration.pyramid import MIDDLE_MM, moved
from conversion.registration.quality import LEAST_AGREEMENT
from conversion.registration.rigid import RigidSolver
from conversion.registration.search import Search
from conversion.registration.similarity import FEWEST_PROBES
from conversion.registration.transform import Matrix

# A limb may be raised or rolled by tens of degrees between two scans.
_TURNS = [
    Rotation.from_rotvec(degrees, degrees=True).as_matrix()
    for degrees in product((-36, -18, 0, 18, 36), (-18, 0, 18), (-36, -18, 0, 18, 36))
    if 0 < np.linalg.norm(degrees) < 43
]
# Once a rigid alignment agrees this well, nothing costlier is tried.
_CONVINCING = 0.2
# Head first entered for feet first, supine for prone, or both.
_HALF_TURNS = Rotation.from_rotvec(np.pi * np.eye(3)).as_matrix()
_HALF_TURN_MARGIN = 1.1


@dataclass(frozen=True, eq=False)
class Trial:
    """If `is_bent`, no rigid alignment fits, and `rigid` is the start of a deformation that does."""

    rigid: Matrix
    agreement: float = 0.0
    evidence: float = 0.0
    is_symmetric: bool = False
    is_bent: bool = False


def best_trial(pair: Pair, *, deformable: bool) -> Trial:
    """A body is so symmetric that it can fit passably with left and right exchanged, so that is tried too."""
    search = Search(pair.fixed, pair.moving[0])
    best = _best_upright(pair, search, deformable=deformable)
    if best.agreement >= _CONVINCING and not (best.is_bent or best.is_symmetric):
        return best
    rival = _strongest(_rigid_trial(pair, rigid) for rigid in search.best(_HALF_TURNS, 2))
    agrees_better = rival.agreement > max(best.agreement, LEAST_AGREEMENT)
    return rival if agrees_better and rival.evidence > _HALF_TURN_MARGIN * best.evidence else best


def _best_upright(pair: Pair, search: Search, *, deformable: bool) -> Trial:
    candidates = [pair.start, *search.best([np.eye(3)], 2)]
    best = _strongest(_rigid_trial(pair, rigid) for rigid in candidates)
    if best.agreement >= _CONVINCING:
        return best
    turned = search.best(_TURNS, 5)
    best = _strongest([best, *(_rigid_trial(pair, rigid) for rigid in turned)])
    if best.agreement >= _CONVINCING or best.is_symmetric or not deformable:
        return best
    # A limb that changed shape fits best rigidly some way along its bone, and no deformation brings it back.
    return _strongest(_bent_trial(pair, rigid) for rigid in (best.rigid, *candidates, *turned))


def _strongest(trials: Iterable[Trial]) -> Trial:
    return max(trials, key=lambda trial: trial.evidence)


def _rigid_trial(pair: Pair, rigid: Matrix) -> Trial:
    similarity = pair.similarity(rigid, MIDDLE_MM, 5000)
    if len(similarity.probes) < FEWEST_PROBES:
        return Trial(rigid)
    solver = RigidSolver(similarity)
    rigid, freedoms = solver.release(solver.refine(rigid, steps=20), pair.start)
    return Trial(rigid, *_scores(pair, similarity.probes, partial(moved, rigid)), is_symmetric=bool(freedoms))


def _bent_trial(pair: Pair, rigid: Matrix) -> Trial:
    similarity = pair.similarity(rigid, MIDDLE_MM, 10_000)
    if len(similarity.probes) < FEWEST_PROBES:
        return Trial(rigid)
    rigid = RigidSolver(similarity).refine(rigid, steps=4)
    solver = DeformableSolver(pair.fixed.grid, rigid, similarity.probes.points_mm, free_shifts=[])
    solver.refine(similarity, steps=15)
    return Trial(rigid, *_scores(pair, similarity.probes, solver.partners_mm), is_bent=True)


def _scores(pair: Pair, probes: Probes, partners: Partners) -> tuple[float, float]:
    """The agreement, and its weight as evidence: chance agreement falls with the root of the volume."""
    agreement = edge_agreement(probes, pair.moving, partners, MIDDLE_MM)
    return agreement, agreement * body_overlap(pair.fixed, pair.moving, partners).shared_ml ** 0.5
