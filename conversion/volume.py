"""Voxels together with their geometry."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from conversion.grid import Box, Grid, as_vector


@dataclass(frozen=True, eq=False)
class Volume:
    """`voxels` is (slices, rows, columns), of any real type: a full-size CT stays int16 to save memory."""

    voxels: NDArray[Any]
    grid: Grid

    def __post_init__(self) -> None:
        if self.voxels.shape != self.grid.shape:
            raise ValueError(f"voxels of shape {self.voxels.shape} do not fit a grid of {self.grid.shape}")

    @classmethod
    def from_sitk(cls, image: sitk.Image) -> Self:
        grid = Grid(image.GetSize()[::-1], image.GetSpacing(), image.GetOrigin(), image.GetDirection())
        return cls(sitk.GetArrayFromImage(image), grid)

    def to_sitk(self) -> sitk.Image:
        return sitk_image(self.voxels, self.grid)

    def cut(self, box: Box) -> "Volume":
        """A view of the voxels that `box` picks."""
        return Volume(self.voxels[box], self.grid.cut(box))

    def slab(self, slices: slice) -> "Volume":
        """A view of some whole slices."""
        return Volume(self.voxels[slices], self.grid.slab(slices))

    def resampled(
        self, grid: Grid, *, outside: float, transform: sitk.Transform | None = None, nearest: bool = False
    ) -> "Volume":
        """Float32 samples on `grid`, linear or `nearest`. `transform` takes its points to this volume's."""
        if transform is None and grid == self.grid:
            return Volume(self.voxels.astype(np.float32), grid)
        # ITK works on a copy, so a slab must not cost the whole volume.
        source = self.cut(self.grid.box_around(grid.corners_mm)) if transform is None else self
        image = sitk.Resample(
            source.to_sitk(),
            size=grid.shape[::-1],
            transform=sitk.Transform() if transform is None else transform,
            interpolator=sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear,
            outputOrigin=grid.origin_mm,
            outputSpacing=grid.spacing_mm,
            outputDirection=grid.direction,
            defaultPixelValue=outside,
            outputPixelType=sitk.sitkFloat32,
        )
        return Volume(np.asarray(sitk.GetArrayFromImage(image)), grid)

    def pooled(self, spacing_mm: float) -> "Volume":
        """Float32 means over blocks of about that size. A thin volume keeps at least four voxels a side."""
        grid = self.grid
        counts = np.array(grid.shape[::-1])
        wanted = np.floor(spacing_mm / np.array(grid.spacing_mm) + 0.4)
        factors = np.minimum(wanted, counts // 4).clip(1).astype(int)
        across, down, deep = factors.tolist()
        columns, rows, slices = (counts // factors).tolist()
        means = np.empty((slices, rows, columns), np.float32)
        for index, plane in enumerate(means):
            block = self.voxels[index * deep : (index + 1) * deep, : rows * down, : columns * across]
            lines = block.reshape(deep, rows, down, -1).sum(axis=(0, 2), dtype=np.float32)
            sums = sum(lines[:, offset::across] for offset in range(across))
            np.multiply(sums, 1 / (across * down * deep), out=plane)
        spacing, origin = as_vector(factors * grid.spacing_mm), as_vector(grid.points_mm((factors - 1) / 2))
        return Volume(
            means, replace(grid, shape=(slices, rows, columns), spacing_mm=spacing, origin_mm=origin)
        )


def sitk_image(values: NDArray[Any], grid: Grid) -> sitk.Image:
    """A copy of the grid's values. A fourth axis holds the components of vectors."""
    image = sitk.GetImageFromArray(values, isVector=values.ndim == 4)
    image.SetSpacing(grid.spacing_mm)
    image.SetOrigin(grid.origin_mm)
    image.SetDirection(grid.direction)
    return image
