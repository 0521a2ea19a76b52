"""Rigid alignment by Gauss-Newton steps."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation
from torch import Tensor

from conversion.registration.pyramid import moved
from conversion.registration.similarity import STEPS_PER_BIAS, Fit, Similarity
from conversion.registration.transform import Matrix

_SETTLED = 0.01
_OVERSHOOT = 1.5
_MOMENTUM = 0.6
# A motion is unconstrained if this much of it changes the information by no more than that share.
_TEST_MOTION_MM = 12.0
_NEGLIGIBLE = 0.02
# The way back to the start may be long, and magnifies any error in the axis.
_TOLERABLE = 0.15


@dataclass(frozen=True, eq=False)
class Freedom:
    """A shift along, or a turn about, a unit axis of the fixed image that changes nothing."""

    is_turn: bool
    axis: NDArray[np.float64]

    def __str__(self) -> str:
        return f"{'turn about' if self.is_turn else 'shift along'} {'xyz'[abs(self.axis).argmax()]}"


class RigidSolver:
    """A motion is six numbers in millimetres: a shift, and a turn measured at the probes' typical radius."""

    def __init__(self, similarity: Similarity) -> None:
        self._similarity = similarity
        probes = similarity.probes
        self._centre_mm = probes.points_mm.numpy().mean(axis=0, dtype=float)
        arms = probes.points_mm.numpy() - self._centre_mm
        self._radius_mm = max(float(np.sqrt((arms**2).sum(axis=1).mean())), 1.0)
        gradients = probes.gradients.numpy()
        self._sensitivity = torch.from_numpy(
            np.hstack([gradients, np.cross(arms / self._radius_mm, gradients)])
        )

    def _fit(self, rigid: Matrix, *, among: Tensor | None = None) -> Fit:
        return self._similarity.fit(moved(rigid, self._similarity.probes.points_mm), among=among)

    def refine(self, rigid: Matrix, *, steps: int) -> Matrix:
        spacing_mm = self._similarity.spacing_mm
        motion = np.zeros(6)
        for number in range(steps):
            if number % STEPS_PER_BIAS == 0:
                self._similarity.correct_bias(moved(rigid, self._similarity.probes.points_mm))
            fit = self._fit(rigid)
            stiffness = self._stiffness(fit)
            pull = (fit.slope.double() @ self._sensitivity).numpy()
            step = _OVERSHOOT * np.linalg.solve(_damped(stiffness), pull)
            # Far from the optimum the steps fall short, so those that agree build up speed.
            motion = step + _MOMENTUM * motion * (pull @ motion > 0)
            length_mm = float(np.linalg.norm(motion))
            motion *= spacing_mm / max(length_mm, spacing_mm)
            rigid = rigid @ self._matrix(motion)
            if length_mm < _SETTLED * spacing_mm:
                break
        return rigid

    def release(self, rigid: Matrix, start: Matrix) -> tuple[Matrix, list[Freedom]]:
        """Give each motion that the images do not constrain its start value back."""
        stiffness = self._stiffness(self._fit(rigid))
        # The shift that goes with each turn, since an axis of symmetry need not pass through the centre.
        following = -np.linalg.solve(_damped(stiffness[:3, :3]), stiffness[:3, 3:])
        freedoms = []
        for is_turn, motions in ((True, np.vstack([following, np.eye(3)])), (False, np.eye(6, 3))):
            # The softest axis comes first, so the first one that is constrained ends the search.
            for axis in np.linalg.eigh(motions.T @ stiffness @ motions).eigenvectors.T:
                back_mm = self._motion(np.linalg.inv(rigid) @ start).reshape(2, 3)[int(is_turn)] @ axis
                lengths_mm = (-_TEST_MOTION_MM, _TEST_MOTION_MM, back_mm)
                *others, back = (rigid @ self._matrix(mm * motions @ axis) for mm in lengths_mm)
                is_flat = all(self._is_alike(other, rigid, _NEGLIGIBLE) for other in others)
                if not (is_flat and self._is_alike(back, rigid, _TOLERABLE)):
                    break
                rigid = back
                freedoms.append(Freedom(is_turn, axis))
        return rigid, freedoms

    def _is_alike(self, other: Matrix, rigid: Matrix, tolerance: float) -> bool:
        shared = self._fit(rigid).inside & self._fit(other).inside
        here, there = (self._fit(matrix, among=shared).information for matrix in (rigid, other))
        return abs(there - here) <= tolerance * here

    def _stiffness(self, fit: Fit) -> Matrix:
        return ((self._sensitivity.T * fit.curvature) @ self._sensitivity).numpy()

    def _matrix(self, motion: NDArray[np.float64]) -> Matrix:
        matrix = np.eye(4)
        matrix[:3, :3] = Rotation.from_rotvec(motion[3:] / self._radius_mm).as_matrix()
        matrix[:3, 3] = motion[:3] + self._centre_mm - matrix[:3, :3] @ self._centre_mm
        return matrix

    def _motion(self, matrix: Matrix) -> NDArray[np.float64]:
        shift_mm = matrix[:3, :3] @ self._centre_mm + matrix[:3, 3] - self._centre_mm
        return np.concatenate([shift_mm, Rotation.from_matrix(matrix[:3, :3]).as_rotvec() * self._radius_mm])


def _damped(stiffness: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(stiffness + (1e-4 * np.trace(stiffness) + 1e-9) * np.eye(len(stiffness)))
