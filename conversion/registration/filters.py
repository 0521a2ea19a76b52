"""Averaging and blurring of volumes."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from conversion.grid import Grid, as_vector
from conversion.volume import Volume


def pooled(volume: Volume, spacing_mm: float) -> Volume:
    """Float32 means over blocks of about that size. A thin volume keeps at least four voxels a side."""
    grid = volume.grid
    counts = np.array(grid.shape[::-1])
    factors = (
        np.minimum(np.floor(spacing_mm / np.array(grid.spacing_mm) + 0.4), counts // 4).clip(1).astype(int)
    )
    across, down, deep = factors.tolist()
    columns, rows, slices = (counts // factors).tolist()
    means = np.empty((slices, rows, columns), np.float32)
    for index, plane in enumerate(means):
        block = volume.voxels[index * deep : (index + 1) * deep, : rows * down, : columns * across]
        lines = block.reshape(deep, rows, down, -1).sum(axis=(0, 2), dtype=np.float32)
        np.multiply(
            sum(lines[:, offset::across] for offset in range(across)), 1 / (across * down * deep), out=plane
        )
    spacing, origin = as_vector(factors * grid.spacing_mm), as_vector(grid.points_mm((factors - 1) / 2))
    return Volume(means, replace(grid, shape=(slices, rows, columns), spacing_mm=spacing, origin_mm=origin))


def blurred(values: Tensor, grid: Grid, sigma_mm: float) -> Tensor:
    """Gaussian means of (..., slices, rows, columns) values."""
    sizes = zip(grid.shape, grid.spacing_mm[::-1], strict=True)
    return along_each_axis(values, *(gaussian_means(count, sigma_mm / step) for count, step in sizes))


def gaussian_means(count: int, sigma: float) -> Tensor:
    """The matrix that blurs a line of `count` values."""
    offsets = (torch.arange(count)[:, None] - torch.arange(count)) / sigma
    # Cutting the tails keeps slow subnormal numbers out of the products.
    weights = torch.exp(-(offsets**2) / 2) * (offsets.abs() < 5)
    return weights / weights.sum(dim=1, keepdim=True)


def along_each_axis(values: Tensor, slices: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Apply one matrix along each of the last three axes."""
    planes = rows @ (values @ columns.T)
    return (slices @ planes.flatten(-2)).unflatten(-1, planes.shape[-2:])
