"""Separable filters, as products with small matrices."""

import torch
from torch import Tensor

from conversion.grid import Grid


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
    return torch.unflatten(slices @ planes.flatten(-2), -1, planes.shape[-2:])
