"""Rigid alignment by Gauss-Newton steps."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation
from torch import Tensor

from conversion.registration.similarity import Fit, Similarity

Matrix = NDArray[np.float64]

_SETTLED = 0.01
_OVERSHOOT = 1.5
_MOMENTUM = 0.6


def moved(rigid: Matrix, points_mm: Tensor) -> Tensor:
    matrix = torch.from_numpy(rigid).float()
    return torch.addmm(matrix[:3, 3], points_mm, matrix[:3, :3].T)


def shifted(rigid: Matrix, shift_mm: NDArray[np.float64]) -> Matrix:
    result = rigid.copy()
    result[:3, 3] += shift_mm
    return result


class RigidSolver:
    """A motion is six numbers in millimetres: a shift, and a turn measured at the probes' typical radius."""

    def __init__(self, similarity: Similarity) -> None:
        self.similarity = similarity
        probes = similarity.probes
        self._centre_mm = probes.points_mm.numpy().mean(axis=0, dtype=float)
        arms = probes.points_mm.numpy() - self._centre_mm
        self._radius_mm = max(float(np.sqrt((arms**2).sum(axis=1).mean())), 1.0)
        gradients = probes.gradients.numpy()
        self._sensitivity = torch.from_numpy(
            np.hstack([gradients, np.cross(arms / self._radius_mm, gradients)])
        )

    def fit(self, rigid: Matrix, *, among: Tensor | None = None) -> Fit:
        return self.similarity.fit(moved(rigid, self.similarity.probes.points_mm), among=among)

    def refine(self, rigid: Matrix, *, steps: int) -> Matrix:
        spacing_mm = self.similarity.spacing_mm
        motion = np.zeros(6)
        for _ in range(steps):
            fit = self.fit(rigid)
            stiffness = self.stiffness(fit)
            pull = (fit.slope.double() @ self._sensitivity).numpy()
            step = _OVERSHOOT * np.linalg.solve(
                stiffness + (1e-4 * np.trace(stiffness) + 1e-9) * np.eye(6), pull
            )
            # Far from the optimum the steps fall short, so those that agree build up speed.
            motion = step + _MOMENTUM * motion * (pull @ motion > 0)
            length_mm = float(np.linalg.norm(motion))
            motion *= spacing_mm / max(length_mm, spacing_mm)
            rigid = rigid @ self.matrix(motion)
            if length_mm < _SETTLED * spacing_mm:
                break
        return rigid

    def stiffness(self, fit: Fit) -> Matrix:
        return ((self._sensitivity.T * fit.curvature) @ self._sensitivity).numpy()

    def matrix(self, motion: NDArray[np.float64]) -> Matrix:
        matrix = np.eye(4)
        matrix[:3, :3] = Rotation.from_rotvec(motion[3:] / self._radius_mm).as_matrix()
        matrix[:3, 3] = motion[:3] + self._centre_mm - matrix[:3, :3] @ self._centre_mm
        return matrix

    def motion(self, matrix: Matrix) -> NDArray[np.float64]:
        shift_mm = matrix[:3, :3] @ self._centre_mm + matrix[:3, 3] - self._centre_mm
        return np.concatenate([shift_mm, Rotation.from_matrix(matrix[:3, :3]).as_rotvec() * self._radius_mm])
