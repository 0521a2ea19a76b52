"""Smooth random fields: textures, bias fields and bends."""

import numpy as np
from numpy.typing import NDArray

from conversion.grid import Grid


class SmoothField:
    """Unit-variance noise over a grid, with features about `length_mm` across. Read it slab by slab."""

    def __init__(self, rng: np.random.Generator, grid: Grid, length_mm: float) -> None:
        self._weights = [
            _blend_weights(count, (count - 1) * spacing_mm / length_mm)
            for count, spacing_mm in zip(grid.shape, grid.spacing_mm[::-1], strict=True)
        ]
        self._knots = rng.standard_normal([weights.shape[1] for weights in self._weights], np.float32)

    def __getitem__(self, slices: slice) -> NDArray[np.float32]:
        along_z, along_y, along_x = self._weights
        return np.asarray(along_y @ np.tensordot(along_z[slices], self._knots, 1) @ along_x.T)


def _blend_weights(count: int, lengths: float) -> NDArray[np.float32]:
    """(count, knots) Gaussian weights that keep the variance the same everywhere."""
    positions = np.linspace(0, lengths, count)[:, None]
    distances = np.abs(positions - np.arange(-1, lengths + 2))
    weights = np.where(distances < 3, np.exp(-(distances**2)), 0)
    return np.asarray(weights / np.linalg.norm(weights, axis=1, keepdims=True), np.float32)
