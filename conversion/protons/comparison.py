"""Range on an image against range on a reference. Every error is the reference minus the image."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from conversion.protons.beam import Beam
from conversion.protons.medium import Medium
from conversion.protons.ranges import SpotRanges, spot_ranges
from conversion.terms import AIR_HU

Spots = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class RangeComparison:
    """Arrays hold one value a spot, and are NaN for a spot that misses either body.

    A spot that stops in both images is compared by R80, and any other by water-equivalent thickness.
    `random_mm` is the standard deviation over samples of the image. The `path` arrays are means along the
    beam in the reference, in CT numbers: of the error, of its square, and of the samples' standard deviation.
    """

    image: SpotRanges
    reference: SpotRanges
    random_mm: Spots
    path_error: Spots
    path_squared_error: Spots
    path_random_error: Spots

    @property
    def by_range(self) -> NDArray[np.bool_]:
        return self.image.stops & self.reference.stops

    @property
    def error_mm(self) -> Spots:
        return _measure_mm(self.reference, self.by_range) - _measure_mm(self.image, self.by_range)

    @property
    def error_percent(self) -> Spots:
        return 100 * self.error_mm / _measure_mm(self.reference, self.by_range)


def compare_ranges(
    image: Medium, reference: Medium, beam: Beam, *, samples: Iterable[Medium] = ()
) -> RangeComparison:
    """All lie in one frame, on any grids. `samples` are Monte Carlo dropout samples of the image."""
    on_reference = spot_ranges(reference, beam)
    beam = replace(beam, isocentre_mm=on_reference.isocentre_mm)
    on_image = spot_ranges(image, beam)
    rays, travelled = on_reference.rays, on_reference.travelled
    numbers = rays.sample(image.volume, outside=AIR_HU)
    error = rays.sample(reference.volume, outside=AIR_HU) - numbers
    path_steps = (on_reference.profiles(np.ones_like(error)) * travelled).sum(axis=1)

    def path_mean(values: NDArray[np.float32]) -> Spots:
        totals = (on_reference.profiles(values) * travelled).sum(axis=1)
        return np.where(on_reference.hits, totals / path_steps.clip(1e-6), np.nan).astype(float)

    # Sums run as the samples come, so that fifty of them need the memory of one.
    measures_mm = []
    total, squares = np.zeros((2, *error.shape), np.float32)
    for sample in samples:
        measures_mm.append(_measure_mm(spot_ranges(sample, beam), on_image.stops & on_reference.stops))
        deviation = rays.sample(sample.volume, outside=AIR_HU) - numbers
        total += deviation
        squares += deviation**2
    random_mm = path_random = np.full(len(path_steps), np.nan)
    if (count := len(measures_mm)) > 1:
        random_mm = np.std(measures_mm, axis=0, ddof=1)
        path_random = path_mean(np.sqrt(((squares - total**2 / count) / (count - 1)).clip(0)))
    return RangeComparison(
        on_image, on_reference, random_mm, path_mean(error), path_mean(error**2), path_random
    )


def _measure_mm(ranges: SpotRanges, by_range: NDArray[np.bool_]) -> Spots:
    return np.where(by_range, ranges.r80_mm, np.where(ranges.hits, ranges.wet_mm, np.nan))
