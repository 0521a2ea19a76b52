"""Solids as signed distances, each evaluated only inside its own bounding box."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from conversion.grid import Box, Vector

Floats = NDArray[np.float32]
Knot = tuple[float, float, float, float]
"""A point on a tube's axis and its radius there: x, y, z, r."""

_FAR_MM = 99.0
_HALO_MM = 4.0


@dataclass(frozen=True)
class Ellipsoid:
    """`yaw_deg` turns the first axis from the patient's left towards the back."""

    centre_mm: Vector
    radii_mm: Vector
    yaw_deg: float = 0.0

    def bounds_mm(self) -> NDArray[np.float64]:
        a, b, c = self.radii_mm
        cos, sin = self._turn()
        reach = np.array([np.hypot(a * cos, b * sin), np.hypot(a * sin, b * cos), c])
        return np.array([self.centre_mm - reach, self.centre_mm + reach])

    def distance_mm(self, x: Floats, y: Floats, z: Floats) -> Floats:
        """Exact to first order at the surface."""
        x, y, z = x - self.centre_mm[0], y - self.centre_mm[1], z - self.centre_mm[2]
        a, b, c = self.radii_mm
        cos, sin = self._turn()
        u, v, w = ((cos * x + sin * y) / a) ** 2, ((cos * y - sin * x) / b) ** 2, (z / c) ** 2
        level = np.sqrt(u + v + w) + 1e-4
        return np.asarray((level - 1) * level / np.sqrt(u / a**2 + v / b**2 + w / c**2 + 1e-12))

    def _turn(self) -> tuple[float, float]:
        return float(np.cos(np.radians(self.yaw_deg))), float(np.sin(np.radians(self.yaw_deg)))


@dataclass(frozen=True)
class Capsule:
    start: Knot
    end: Knot

    def bounds_mm(self) -> NDArray[np.float64]:
        knots = np.array([self.start, self.end])
        centres, radii = knots[:, :3], knots[:, 3:]
        return np.array([(centres - radii).min(axis=0), (centres + radii).max(axis=0)])

    def distance_mm(self, x: Floats, y: Floats, z: Floats) -> Floats:
        x, y, z = x - self.start[0], y - self.start[1], z - self.start[2]
        dx, dy, dz, dr = (end - start for start, end in zip(self.start, self.end, strict=True))
        along = np.clip((x * dx + y * dy + z * dz) / (dx**2 + dy**2 + dz**2), 0, 1)
        across = np.sqrt((x - along * dx) ** 2 + (y - along * dy) ** 2 + (z - along * dz) ** 2)
        return np.asarray(across - (self.start[3] + along * dr))


Solid = Ellipsoid | Capsule


def tube(knots: Iterable[Sequence[float]]) -> list[Solid]:
    points = [(float(x), float(y), float(z), float(radius)) for x, y, z, radius in knots]
    return [Capsule(start, end) for start, end in pairwise(points)]


class Space:
    """The coordinates of a slab's voxels. `x` and `y` are full arrays, and `z` is (slices, 1, 1)."""

    def __init__(self, x: Floats, y: Floats, z: Floats) -> None:
        self.x, self.y, self.z = x, y, z
        self._spans = [
            (x.min(axis=(0, 1)), x.max(axis=(0, 1))),
            (y.min(axis=(0, 2)), y.max(axis=(0, 2))),
            (z.ravel(), z.ravel()),
        ]

    def distance_mm(self, solids: Sequence[Solid]) -> tuple[Box, Floats]:
        """The box around the solids' union, and the distance to it there: negative inside."""
        bounds = np.array([solid.bounds_mm() for solid in solids])
        whole = self._box(bounds[:, 0].min(axis=0), bounds[:, 1].max(axis=0))
        distance = np.full(self.x[whole].shape, _FAR_MM, np.float32)
        for solid, (low, high) in zip(solids, bounds, strict=True):
            box = self._box(low, high)
            if self.x[box].size:
                within = (slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, whole, strict=True))
                part = distance[tuple(within)]
                np.minimum(part, solid.distance_mm(self.x[box], self.y[box], self.z[box[0]]), out=part)
        return whole, distance

    def _box(self, low_mm: NDArray[np.float64], high_mm: NDArray[np.float64]) -> Box:
        columns, rows, slices = (
            slice(int(most.searchsorted(low - _HALO_MM)), int(least.searchsorted(high + _HALO_MM)))
            for (least, most), low, high in zip(self._spans, low_mm, high_mm, strict=True)
        )
        return slices, rows, columns
