"""Voxels together with their geometry."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from conversion.grid import Grid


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
        image = sitk.GetImageFromArray(self.voxels)
        image.SetSpacing(self.grid.spacing_mm)
        image.SetOrigin(self.grid.origin_mm)
        image.SetDirection(self.grid.direction)
        return image

    def slab(self, slices: slice) -> "Volume":
        """A view of a run of consecutive slices."""
        return Volume(self.voxels[slices], self.grid.slab(slices))

    def resampled(self, grid: Grid, *, outside: float, transform: sitk.Transform | None = None) -> "Volume":
        """Linear float32 samples on `grid`. `transform` takes that grid's points to this volume's."""
        image = sitk.Resample(
            self.to_sitk(),
            size=grid.shape[::-1],
            transform=sitk.Transform() if transform is None else transform,
            interpolator=sitk.sitkLinear,
            outputOrigin=grid.origin_mm,
            outputSpacing=grid.spacing_mm,
            outputDirection=grid.direction,
            defaultPixelValue=outside,
            outputPixelType=sitk.sitkFloat32,
        )
        return Volume(np.asarray(sitk.GetArrayFromImage(image)), grid)
