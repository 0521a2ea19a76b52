"""The neighbourhood stage: cuts noise without crossing edges, and without moving any region's mean.

Each step lets voxels a set distance apart exchange a share of their difference, unless that difference is
more than noise explains. The distance doubles as the noise falls, so a few steps reach far.
"""

from typing import NamedTuple

import torch
from torch import Tensor


class _Step(NamedTuple):
    """`edge` is the difference, in standard deviations of the input's noise, that counts as an edge."""

    distance: int
    share: float
    edge: float


_BETWEEN_SLICES = _Step(1, 0.33, 4.0)
_FINE = _Step(1, 0.1, 3.0)
_COARSE = (_Step(2, 0.33, 3.0), _Step(4, 0.33, 1.7), _Step(7, 0.33, 1.0))

_NOISE_LAG = 3
_NOISE_STRIDE = 5
_NOISE_PER_MEDIAN_DIFFERENCE = 1.4826 / 2**0.5
_LEAST_NOISE = 0.001
_USUAL_NOISE = 0.01


class Neighbourhood(NamedTuple):
    """Maps of one shape, relative to water.

    `detail` is the 80 keV image, barely smoothed: it carries the result's edges. The rest tell what the
    tissue is: the 80 keV image and the excess smoothed hard, the local gradient, and their noise as it was.
    """

    detail: Tensor
    monoenergetic: Tensor
    excess: Tensor
    gradient: Tensor
    monoenergetic_noise: Tensor
    excess_noise: Tensor


def estimate_noise(pair: Tensor) -> Tensor:
    """The noise in the soft tissue of each slice of (80 keV and excess, slices, rows, columns)."""
    here = pair[..., ::_NOISE_STRIDE, :-_NOISE_LAG:_NOISE_STRIDE]
    beside = pair[..., ::_NOISE_STRIDE, _NOISE_LAG::_NOISE_STRIDE]
    soft = ((here[0] - 1).abs() < 0.2) & ((beside[0] - 1).abs() < 0.2)
    differences = torch.where(soft, (here - beside).abs(), torch.nan).flatten(-2)
    noise = differences.nanmedian(dim=-1).values * _NOISE_PER_MEDIAN_DIFFERENCE
    return noise.nan_to_num(_USUAL_NOISE).clamp(min=_LEAST_NOISE)[..., None, None]


def smooth_between_slices(pair: Tensor, noise: Tensor) -> None:
    """In place. A slab's first and last slices lack a neighbour, so give it one more at each end."""
    _exchange(pair, noise.narrow(-3, 1, noise.shape[-3] - 1), -3, _BETWEEN_SLICES)


def smooth_within_slices(pair: Tensor, noise: Tensor) -> Neighbourhood:
    """Uses up `pair`."""
    for axis in (-1, -2):
        _exchange(pair, noise, axis, _FINE)
    detail = pair[0].clone()
    for step in _COARSE:
        for axis in (-1, -2):
            _exchange(pair, noise, axis, step)
    monoenergetic, excess = pair
    gradient = torch.zeros_like(detail)
    gradient[..., 1:-1] = (monoenergetic[..., 2:] - monoenergetic[..., :-2]).abs_()
    gradient[..., 1:-1, :] += (monoenergetic[..., 2:, :] - monoenergetic[..., :-2, :]).abs_()
    return Neighbourhood(detail, monoenergetic, excess, gradient, *noise.expand_as(pair))


def _exchange(pair: Tensor, noise: Tensor, axis: int, step: _Step) -> None:
    length = pair.shape[axis] - step.distance
    if length < 1:
        return
    first, second = pair.narrow(axis, 0, length), pair.narrow(axis, step.distance, length)
    difference = second - first
    squares = (difference / (noise * step.edge)).square_()
    resistance = squares[0].add_(squares[1]).square_().add_(1)
    difference /= resistance
    first.add_(difference, alpha=step.share)
    second.sub_(difference, alpha=step.share)
