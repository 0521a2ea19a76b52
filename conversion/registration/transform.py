"""The result of a registration, and how it is stored."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Literal, Self

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel
from scipy import ndimage

from conversion.grid import Grid, transformed
from conversion.registration.quality import Quality
from conversion.volume import sitk_image

Matrix = NDArray[np.float64]
"""4 x 4, acting on (x, y, z, 1)."""


@dataclass(frozen=True, eq=False)
class Displacement:
    """Vectors in patient coordinates, (slices, rows, columns, xyz), linear between the grid's nodes."""

    vectors_mm: NDArray[np.float32]
    grid: Grid

    def at(self, points_mm: NDArray[np.float64]) -> NDArray[np.float64]:
        """The vectors at (..., 3) points. Beyond the grid, the nearest vector holds."""
        indices = np.moveaxis(self.grid.indices(points_mm), -1, 0)[::-1].reshape(3, -1)
        components = [
            ndimage.map_coordinates(self.vectors_mm[..., axis], indices, float, order=1, mode="nearest")
            for axis in range(3)
        ]
        return np.stack(components, axis=-1).reshape(points_mm.shape)

    @cached_property
    def smallest_jacobian(self) -> float:
        """The least ratio of volumes at any corner of any cell. At 0 or below, the deformation folds."""
        index_from_patient = np.linalg.inv(self.grid.patient_from_index[:3, :3]).astype(np.float32)
        nodes = np.tensordot(index_from_patient, self.vectors_mm, axes=(1, 3))
        across, down, deep = (np.diff(nodes, axis=3 - axis) for axis in range(3))
        across[0] += 1
        down[1] += 1
        deep[2] += 1
        smallest = np.inf
        for k, j, i in product((slice(None, -1), slice(1, None)), repeat=3):
            a, b, c = across[:, k, j], down[:, k, :, i], deep[:, :, j, i]
            volumes = sum(a[n] * (b[n - 2] * c[n - 1] - b[n - 1] * c[n - 2]) for n in range(3))
            smallest = min(smallest, np.min(volumes))
        return float(smallest)


def inverse(matrix: Matrix) -> Matrix:
    return np.asarray(np.linalg.inv(matrix), dtype=float)


class _Document(BaseModel):
    format_version: Literal[1] = 1
    rigid: list[list[float]]
    displacement_grid: Grid | None
    quality: Quality
    failure: str | None


@dataclass(frozen=True, eq=False)
class Registration:
    """Takes a point x of the fixed image to `rigid @ (x + displacement(x))` in the moving one.

    The displacement's grid is parallel to the fixed image's and covers it. `failure` says why the
    transform must not be trusted; the transform is then the best that was found, for someone to look at.
    """

    rigid: Matrix
    displacement: Displacement | None = None
    quality: Quality = field(default_factory=Quality)
    failure: str | None = None

    def moving_points_mm(self, fixed_points_mm: ArrayLike) -> NDArray[np.float64]:
        """Where (..., 3) points of the fixed image lie in the moving one."""
        points = np.asarray(fixed_points_mm, dtype=float)
        if self.displacement is not None:
            points = points + self.displacement.at(points)
        return transformed(self.rigid, points)

    def to_sitk(self) -> sitk.Transform:
        rigid = sitk.AffineTransform(self.rigid[:3, :3].ravel().tolist(), self.rigid[:3, 3].tolist())
        if self.displacement is None:
            return rigid
        vectors = sitk_image(self.displacement.vectors_mm.astype(float), self.displacement.grid)
        # ITK applies the last transform first.
        return sitk.CompositeTransform([rigid, sitk.DisplacementFieldTransform(vectors)])

    def save(self, path: Path) -> None:
        """Write one NumPy archive, under exactly this name."""
        document = _Document(
            rigid=self.rigid.tolist(),
            displacement_grid=self.displacement.grid if self.displacement else None,
            quality=self.quality,
            failure=self.failure,
        )
        vectors_mm = self.displacement.vectors_mm if self.displacement else np.empty(0, np.float32)
        with path.open("wb") as file:
            np.savez(file, document=document.model_dump_json(), vectors_mm=vectors_mm)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as archive:
            document = _Document.model_validate_json(archive["document"].item())
            grid = document.displacement_grid
            displacement = Displacement(archive["vectors_mm"], grid) if grid else None
        return cls(np.array(document.rigid), displacement, document.quality, document.failure)
