"""The fixed image together with the moving ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from conversion.grid import transformed
from conversion.registration.probes import Probes, choose_probes
from conversion.registration.pyramid import Pyramid
from conversion.registration.similarity import Similarity
from conversion.registration.transform import Matrix, inverse


@dataclass(frozen=True, eq=False)
class Pair:
    """`start` takes fixed to moving points before the images are consulted."""

    fixed: Pyramid
    moving: Sequence[Pyramid]
    start: Matrix

    def probes(self, rigid: Matrix, spacing_mm: float, count: int) -> Probes:
        """Probes in the part of the fixed image that the moving ones cover under `rigid`."""
        corners_mm = np.vstack([image.grid.corners_mm for image in self.moving])
        within_mm = transformed(inverse(rigid), corners_mm)
        return choose_probes(self.fixed, spacing_mm, count, within_mm=within_mm)

    def similarity(self, rigid: Matrix, spacing_mm: float, count: int) -> Similarity:
        return Similarity(self.probes(rigid, spacing_mm, count), self.moving, spacing_mm)
