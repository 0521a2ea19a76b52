"""A smooth deformation on top of a rigid alignment.

The deformation is a sum of cosine waves, whose prior variance falls with their frequency. Each Gauss-Newton
step gathers the probes' pull and stiffness at the nodes of a lattice, and solves for all waves at once.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from conversion.grid import Grid, as_vector
from conversion.registration.filters import along_each_axis
from conversion.registration.pyramid import moved
from conversion.registration.similarity import STEPS_PER_BIAS, Similarity
from conversion.registration.transform import Displacement, Matrix, inverse

NODE_MM = 10.0
_MARGIN_NODES = 2
_SHORTEST_WAVE_MM = 45.0
_PRIOR_MM = 4.0
_PRIOR_LENGTH_MM = 22.0
_PRIOR_POWER = 6
# Neighbouring probes share their errors, so the images count as one observation for this much volume.
_OBSERVATION_MM3 = 1000.0
_SMALLEST_JACOBIAN = 0.3
_UNFOLDING_MM = 6.0
# However clean the images, an edge may lie this far apart in the two, as when MR shifts fat against water.
_EDGE_DOUBT_MM = 0.6
_SOLVER_STEPS = 12
_OVERSHOOT = 1.5
_MOMENTUM = 0.5


def covering_lattice(grid: Grid) -> Grid:
    """Nodes parallel to the grid that reach beyond it on all sides."""
    extent_mm = (np.array(grid.shape[::-1]) - 1) * grid.spacing_mm
    columns, rows, slices = (np.ceil(extent_mm / NODE_MM).astype(int) + 1 + 2 * _MARGIN_NODES).tolist()
    origin_mm = grid.points_mm(-_MARGIN_NODES * NODE_MM / np.array(grid.spacing_mm))
    return Grid((slices, rows, columns), (NODE_MM,) * 3, as_vector(origin_mm), grid.direction)


class DeformableSolver:
    """Solves on the box of nodes around `points_mm`. Beyond it, the nearest displacement holds."""

    def __init__(
        self,
        fixed_grid: Grid,
        rigid: Matrix,
        points_mm: Tensor,
        *,
        free_shifts: Sequence[NDArray[np.float64]],
    ) -> None:
        self._rigid = rigid
        # Nothing deforms along a direction that the images do not constrain.
        self._constrained = torch.from_numpy(
            np.eye(3) - sum(np.outer(axis, axis) for axis in free_shifts)
        ).float()
        self._whole = covering_lattice(fixed_grid)
        indices = self._whole.indices(points_mm.numpy())
        last = np.array(self._whole.shape[::-1]) - 1
        low = (np.floor(indices.min(axis=0)).astype(int) - _MARGIN_NODES).clip(0)
        high = np.minimum(np.ceil(indices.max(axis=0)).astype(int) + _MARGIN_NODES, last)
        self._padding = np.stack([low, last - high], axis=1)[::-1].tolist()
        columns, rows, slices = map(slice, low, high + 1)
        self._box = self._whole.cut((slices, rows, columns))
        self._waves, frequencies = zip(*map(_cosines, self._box.shape), strict=True)
        squared = frequencies[0][:, None, None] ** 2 + frequencies[1][:, None] ** 2 + frequencies[2] ** 2
        self._unfolding = torch.exp(-squared * _UNFOLDING_MM**2 / 2)
        variance = (1 + squared * _PRIOR_LENGTH_MM**2) ** -_PRIOR_POWER
        self._precision = variance.sum() / (variance * _PRIOR_MM**2 * math.prod(self._box.shape))
        self._amplitudes = torch.zeros(3, *variance.shape)

    def refine(self, similarity: Similarity, *, steps: int) -> None:
        probes = similarity.probes
        indices = np.rint(self._box.indices(probes.points_mm.numpy())).astype(int)
        nodes = torch.from_numpy(np.ravel_multi_index(tuple(indices.T[::-1]), self._box.shape, mode="clip"))
        gradients = self._constrained @ probes.gradients.T
        weight = len(np.unique(nodes)) * NODE_MM**3 / _OBSERVATION_MM3 / len(probes)

        def gathered(values: Tensor) -> Tensor:
            sums = torch.bincount(nodes, values, minlength=math.prod(self._box.shape))
            return sums.view(self._box.shape) * weight

        change = torch.zeros_like(self._amplitudes)
        for number in range(steps):
            partners_mm = self.partners_mm(probes.points_mm)
            if number % STEPS_PER_BIAS == 0:
                similarity.correct_bias(partners_mm)
            fit = similarity.fit(partners_mm)
            pull = torch.stack([gathered(fit.slope * gradient) for gradient in gradients])
            stiffness = torch.empty(3, 3, *self._box.shape)
            for row in range(3):
                along = fit.curvature * gradients[row] / _OVERSHOOT
                for column in range(row + 1):
                    stiffness[row, column] = stiffness[column, row] = gathered(along * gradients[column])
            trust = 1 / (1 + _EDGE_DOUBT_MM**2 * stiffness.diagonal().sum(dim=-1))
            stiffness *= trust
            pull *= trust
            step = self._solve(stiffness, self._analysed(pull) - self._precision * self._amplitudes)
            change = torch.tensordot(self._constrained, step, dims=1) + _MOMENTUM * change
            self._amplitudes += change

    def partners_mm(self, points_mm: Tensor) -> Tensor:
        """Where (n, 3) fixed points lie in the moving image."""
        counts = torch.tensor(self._box.shape[::-1])
        places = moved(inverse(self._box.patient_from_index), points_mm) * (2 / (counts - 1)) - 1
        field = self._synthesised(self._amplitudes)[None]
        vectors = F.grid_sample(field, places[None, None, None], padding_mode="border", align_corners=True)
        return moved(self._rigid, points_mm + vectors.view(3, -1).T)

    def unfolded(self) -> Displacement:
        """The deformation, blurred if need be until no tissue is squeezed implausibly."""
        while True:
            vectors_mm = self._synthesised(self._amplitudes).permute(1, 2, 3, 0).numpy()
            displacement = Displacement(
                np.pad(vectors_mm, [*self._padding, (0, 0)], mode="edge"), self._whole
            )
            if not displacement.smallest_jacobian < _SMALLEST_JACOBIAN:
                return displacement
            self._amplitudes *= self._unfolding

    def _solve(self, stiffness: Tensor, pull: Tensor) -> Tensor:
        """Conjugate gradients, preconditioned as if the stiffness were the same everywhere."""
        typical = torch.stack([stiffness[axis, axis].mean() for axis in range(3)])
        compliance = 1 / (self._precision + typical[:, None, None, None])
        solution, residual = torch.zeros_like(pull), pull
        direction = compliance * residual
        size = (residual * direction).sum()
        for _ in range(_SOLVER_STEPS):
            field = self._synthesised(direction)
            force = (
                (stiffness[0] * field[0]).addcmul_(stiffness[1], field[1]).addcmul_(stiffness[2], field[2])
            )
            response = self._analysed(force) + self._precision * direction
            length = size / (direction * response).sum().clamp(min=1e-30)
            solution += length * direction
            residual = residual - length * response
            previous, size = size, (residual * compliance * residual).sum()
            direction = compliance * residual + size / previous.clamp(min=1e-30) * direction
        return solution

    def _synthesised(self, amplitudes: Tensor) -> Tensor:
        return along_each_axis(amplitudes, *self._waves)

    def _analysed(self, field: Tensor) -> Tensor:
        return along_each_axis(field, *(waves.T for waves in self._waves))


def _cosines(nodes: int) -> tuple[Tensor, Tensor]:
    """Orthonormal waves, (nodes, waves), and their frequencies in radians per millimetre."""
    orders = torch.arange(min(nodes, math.ceil(2 * nodes * NODE_MM / _SHORTEST_WAVE_MM) + 1))
    waves = torch.cos(torch.pi * (torch.arange(nodes)[:, None] + 0.5) * orders / nodes)
    return waves / waves.norm(dim=0), torch.pi * orders / (nodes * NODE_MM)
