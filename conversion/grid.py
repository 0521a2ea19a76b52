"""Where the voxels of a regular stack lie in the patient."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Vector = tuple[float, float, float]
Box = tuple[slice, slice, slice]
"""Slices, rows and columns. Each may have a step."""
AXIAL = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)


@dataclass(frozen=True)
class Grid:
    """A regular grid in DICOM patient coordinates (LPS, millimetres).

    `shape` is in array order: slices, rows, columns. All else is in ITK order: column, row, slice.
    `origin_mm` is the first voxel's centre. The index axes are the columns of the row-major `direction`.
    """

    shape: tuple[int, int, int]
    spacing_mm: Vector
    origin_mm: Vector = (0.0, 0.0, 0.0)
    direction: tuple[float, ...] = AXIAL

    @property
    def patient_from_index(self) -> NDArray[np.float64]:
        """The 4 x 4 matrix that takes (column, row, slice, 1) to patient coordinates."""
        matrix = np.eye(4)
        matrix[:3, :3] = np.reshape(self.direction, (3, 3)) * self.spacing_mm
        matrix[:3, 3] = self.origin_mm
        return matrix

    @property
    def corners_mm(self) -> NDArray[np.float64]:
        """The centres of the eight corner voxels, (8, 3)."""
        return self.points_mm(list(product(*((0, count - 1) for count in self.shape[::-1]))))

    @property
    def centre_mm(self) -> NDArray[np.float64]:
        return np.asarray(self.corners_mm.mean(axis=0))

    @property
    def voxel_centres_mm(self) -> NDArray[np.float64]:
        """(slices, rows, columns, xyz)."""
        return self.points_mm(np.moveaxis(np.indices(self.shape)[::-1], 0, -1))

    @property
    def lengthwise_axis(self) -> int:
        """The index axis that runs most nearly from foot to head."""
        return int(np.abs(self.direction[6:]).argmax())

    @property
    def axial_spacing_mm(self) -> Vector:
        """The finer and the coarser spacing across the patient, then that from foot to head."""
        across_mm = sorted(np.delete(self.spacing_mm, self.lengthwise_axis))
        return as_vector([*across_mm, self.spacing_mm[self.lengthwise_axis]])

    @property
    def voxel_ml(self) -> float:
        return float(np.prod(self.spacing_mm)) / 1000

    def points_mm(self, indices: ArrayLike) -> NDArray[np.float64]:
        """Patient coordinates of (..., 3) continuous (column, row, slice) indices."""
        return transformed(self.patient_from_index, indices)

    def indices(self, points_mm: ArrayLike) -> NDArray[np.float64]:
        """Continuous (column, row, slice) indices of (..., 3) patient coordinates."""
        return transformed(np.linalg.inv(self.patient_from_index), points_mm)

    def box_around(self, points_mm: ArrayLike) -> Box:
        """The voxels that interpolation needs anywhere among (..., 3) points. It is never empty."""
        indices = self.indices(points_mm).reshape(-1, 3)[:, ::-1]
        ends = np.clip(
            [np.floor(indices.min(axis=0)), np.ceil(indices.max(axis=0))], 0, np.subtract(self.shape, 1)
        )
        slices, rows, columns = (slice(int(first), int(last) + 1) for first, last in ends.T)
        return slices, rows, columns

    def cut(self, box: Box) -> Self:
        """The grid of the voxels that `box` picks."""
        slices, rows, columns = (range(count)[span] for span, count in zip(box, self.shape, strict=True))
        return replace(
            self,
            shape=(len(slices), len(rows), len(columns)),
            spacing_mm=as_vector(np.multiply(self.spacing_mm, (columns.step, rows.step, slices.step))),
            origin_mm=as_vector(self.points_mm((columns.start, rows.start, slices.start))),
        )

    def slab(self, slices: slice) -> Self:
        """The grid of some whole slices."""
        return self.cut((slices, slice(None), slice(None)))

    def slabs(self, thickness: int) -> Iterator[slice]:
        """Runs of at most `thickness` slices that together cover the grid."""
        count = self.shape[0]
        return (slice(start, min(start + thickness, count)) for start in range(0, count, thickness))

    def axial(self, spacing_mm: Vector) -> "Grid":
        """The smallest axial grid of that spacing which is centred on this one and covers it."""
        steps = np.ceil(np.ptp(self.corners_mm, axis=0) / spacing_mm - 0.01).astype(int)
        columns, rows, slices = (steps + 1).tolist()
        return Grid((slices, rows, columns), spacing_mm, as_vector(self.centre_mm - steps * spacing_mm / 2))

    def matches(self, other: "Grid", *, tolerance_mm: float = 0.05) -> bool:
        """Whether both grids have the same voxels in the same places."""
        return self.shape == other.shape and np.allclose(
            self.corners_mm, other.corners_mm, rtol=0, atol=tolerance_mm
        )


def transformed(matrix: NDArray[np.floating], points: ArrayLike) -> NDArray[np.float64]:
    """(..., 3) points under a 4 x 4 matrix."""
    return np.asarray(np.asarray(points) @ matrix[:3, :3].T + matrix[:3, 3])


def as_vector(values: ArrayLike) -> Vector:
    x, y, z = np.asarray(values, dtype=float).tolist()
    return x, y, z
