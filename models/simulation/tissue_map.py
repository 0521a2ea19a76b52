"""Which tissue lies where: the one thing from which every simulated image and truth follows."""

from dataclasses import dataclass, replace
from enum import IntEnum, auto
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from conversion.grid import Grid, Vector
from conversion.volume import Volume

GRADES = 16
_BLUR_PIXELS = 0.6
SLAB_SLICES = 16


class Tissue(IntEnum):
    AIR = 0
    GAS = auto()
    FAT = auto()
    MUSCLE = auto()
    SKIN = auto()
    GLAND = auto()
    BLOOD = auto()
    URINE = auto()
    FAECES = auto()
    CARTILAGE = auto()
    MARROW = auto()
    CORTEX = auto()
    COUCH_SHELL = auto()
    COUCH_FOAM = auto()
    TITANIUM = auto()
    IODINE = auto()


@dataclass(frozen=True, eq=False)
class TissueMap:
    """`grades` run from 0 to GRADES - 1, between the lightest and the heaviest form of each tissue."""

    tissues: NDArray[np.uint8]
    grades: NDArray[np.uint8]
    grid: Grid

    def painted(self, tissue: Tissue, where: NDArray[np.bool_]) -> Self:
        """A copy with `tissue` in the voxels that `where` marks."""
        return replace(self, tissues=np.where(where, np.uint8(tissue), self.tissues))

    def ball(self, centre_mm: Vector, radius_mm: float) -> NDArray[np.bool_]:
        x, y, z = (axis - centre for axis, centre in zip(axes_mm(self.grid), centre_mm, strict=True))
        return np.asarray(x**2 + y**2 < radius_mm**2 - z**2)

    def slab(self, slices: slice) -> "TissueMap":
        return TissueMap(self.tissues[slices], self.grades[slices], self.grid.slab(slices))

    def render(self, values: NDArray[np.float32]) -> Volume:
        """An image of each voxel's entry in a (tissues, GRADES) table."""
        voxels = np.empty(self.grid.shape, np.float32)
        for slices in self.grid.slabs(SLAB_SLICES):
            voxels[slices] = blurred(values[self.tissues[slices], self.grades[slices]])
        return Volume(voxels, self.grid)


def blurred(voxels: NDArray[np.float32]) -> NDArray[np.float32]:
    """Mixed with their neighbours in the slice, as in any scanner's image."""
    return np.asarray(ndimage.gaussian_filter(voxels, _BLUR_PIXELS, radius=1, axes=(1, 2)))


def axes_mm(grid: Grid) -> tuple[NDArray[np.float32], ...]:
    """The x, y and z of an axial grid's voxels, shaped to broadcast against them."""
    indices = np.ogrid[tuple(slice(count) for count in grid.shape)][::-1]
    return tuple(
        (origin + spacing * index).astype(np.float32)
        for origin, spacing, index in zip(grid.origin_mm, grid.spacing_mm, indices, strict=True)
    )
