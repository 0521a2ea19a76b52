"""Removes a receive coil's shading, in a fraction of N4's time.

Two nearby voxels mostly show the same tissue, and then the ratio of their signals is that of the shading.
A smooth field is fitted to many such ratios, with weights that ignore those across a tissue boundary.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from conversion.grid import Vector
from conversion.masks import bounding_box

_COARSE_MM = 3.0
_PARTNER_MM = 9.0
_HALF_WAVE_MM = 50.0
_MOST_WAVES_AN_AXIS = 8
_PAIRS_AN_AXIS = 6000
# The log ratio beyond which two voxels are taken for different tissues, in each round.
_TOLERANCES = (0.2, 0.15, 0.1, 0.1, 0.07, 0.07)
_STIFFNESS = 0.003
_LEAST_SIGNAL = 0.02


def remove_shading(channels: NDArray[np.float32], body: NDArray[np.bool_], spacing_mm: Vector) -> None:
    """Divides each of (channels, slices, rows, columns) by its own field, in place."""
    step = max(1, round(_COARSE_MM / spacing_mm[0]))
    coarse_body = body[:, ::step, ::step]
    waves, frequencies = zip(*map(_waves, body.shape, bounding_box(body), spacing_mm[::-1]), strict=True)
    squared = np.add.outer(np.add.outer(frequencies[0] ** 2, frequencies[1] ** 2), frequencies[2] ** 2)
    penalty = np.diag(_STIFFNESS * (squared.ravel() * _PARTNER_MM**2 + 1e-3))
    strides = np.maximum(1, np.round(_PARTNER_MM / np.multiply(spacing_mm[::-1], (1, step, step)))).astype(
        int
    )
    for channel in channels:
        signal = ndimage.uniform_filter(channel[:, ::step, ::step], (1, 2, 2))
        first, second = _partners(coarse_body & (signal > _LEAST_SIGNAL), strides)
        if not len(first):
            continue
        log_ratios = np.log(signal[tuple(first.T)] / signal[tuple(second.T)])
        design = _basis(waves, first * (1, step, step)) - _basis(waves, second * (1, step, step))
        amplitudes = np.zeros(squared.size, np.float32)
        for tolerance in _TOLERANCES:
            weights = np.exp(-(((log_ratios - design @ amplitudes) / tolerance) ** 2))
            weighted = design.T * (weights / (weights.sum() + 1))
            amplitudes = np.linalg.solve(weighted @ design + penalty, weighted @ log_ratios).astype(
                np.float32
            )
        by_slice = np.tensordot(waves[0], amplitudes.reshape(squared.shape), 1)
        for plane, plane_amplitudes in zip(channel, by_slice, strict=True):
            plane *= np.exp(waves[1] @ -plane_amplitudes @ waves[2].T)


def _waves(count: int, span: slice, spacing_mm: float) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """Cosines across the body's span, level beyond it, (count, waves), and their radians per mm."""
    length = span.stop - span.start
    orders = np.arange(min(int(length * spacing_mm / _HALF_WAVE_MM) + 2, _MOST_WAVES_AN_AXIS))
    places = ((np.arange(count) + 0.5 - span.start) / length).clip(0, 1)
    return np.cos(np.pi * np.outer(places, orders), dtype=np.float32), np.pi * orders / (length * spacing_mm)


def _partners(
    usable: NDArray[np.bool_], strides: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Indices of usable voxels, and of their usable neighbours along each axis, each (pairs, 3)."""
    random = np.random.default_rng(0)
    voxels = np.flatnonzero(usable)
    chosen = random.choice(voxels, 3 * _PAIRS_AN_AXIS if len(voxels) else 0)
    first = np.stack(np.unravel_index(chosen, usable.shape), axis=1)
    second = np.minimum(first + np.diag(strides)[np.arange(len(first)) % 3], np.array(usable.shape) - 1)
    kept = usable[tuple(second.T)]
    return first[kept], second[kept]


def _basis(waves: tuple[NDArray[np.float32], ...], indices: NDArray[np.int64]) -> NDArray[np.float32]:
    z, y, x = (own[index] for own, index in zip(waves, indices.T, strict=True))
    return np.reshape((z[:, :, None] * y[:, None])[..., None] * x[:, None, None], (len(indices), -1))
