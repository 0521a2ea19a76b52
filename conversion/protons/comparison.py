"""Range on an image against range on a reference. Every error is the reference minus the image."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.stats import spearmanr

from conversion.protons.beam import Beam
from conversion.protons.medium import Medium
from conversion.protons.ranges import AIR_NUMBER, SpotRanges, spot_ranges

LARGE_ERROR_MM = 5.0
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


class ErrorSummary(BaseModel, frozen=True):
    """The Spearman correlations are of the error in percent with each `path` array. None is undefined."""

    spots: int
    mean_mm: float
    sd_mm: float
    mean_percent: float
    sd_percent: float
    median_absolute_mm: float
    percent_beyond_5_mm: float
    mean_random_mm: float | None
    largest_random_mm: float | None
    spearman_error: float | None
    spearman_squared_error: float | None
    spearman_random_error: float | None


def compare_ranges(
    image: Medium, reference: Medium, beam: Beam, *, samples: Iterable[Medium] = ()
) -> RangeComparison:
    """All lie in one frame, on any grids. `samples` are Monte Carlo dropout samples of the image."""
    on_reference = spot_ranges(reference, beam)
    beam = replace(beam, isocentre_mm=on_reference.isocentre_mm)
    on_image = spot_ranges(image, beam)
    rays, travelled = on_reference.rays, on_reference.travelled
    numbers = rays.sample(image.volume, outside=AIR_NUMBER)
    error = rays.sample(reference.volume, outside=AIR_NUMBER) - numbers
    path_steps = (on_reference.profiles(np.ones_like(error)) * travelled).sum(axis=1)

    def path_mean(values: NDArray[np.float32]) -> Spots:
        totals = (on_reference.profiles(values) * travelled).sum(axis=1)
        return np.where(on_reference.hits, totals / path_steps.clip(1e-6), np.nan).astype(float)

    # Sums run as the samples come, so that fifty of them need the memory of one.
    measures_mm = []
    total, squares = np.zeros((2, *error.shape), np.float32)
    for sample in samples:
        measures_mm.append(_measure_mm(spot_ranges(sample, beam), on_image.stops & on_reference.stops))
        deviation = rays.sample(sample.volume, outside=AIR_NUMBER) - numbers
        total += deviation
        squares += deviation**2
    random_mm = path_random = np.full(len(path_steps), np.nan)
    if (count := len(measures_mm)) > 1:
        random_mm = np.std(measures_mm, axis=0, ddof=1)
        path_random = path_mean(np.sqrt(((squares - total**2 / count) / (count - 1)).clip(0)))
    return RangeComparison(
        on_image, on_reference, random_mm, path_mean(error), path_mean(error**2), path_random
    )


def summarise(comparisons: Sequence[RangeComparison]) -> dict[str, ErrorSummary]:
    """Figures over the spots of all patients, under "r80" and "wet", for each that has any spots."""

    def pooled(name: str) -> Spots:
        return np.concatenate([getattr(comparison, name) for comparison in comparisons])

    by_range = pooled("by_range").astype(bool)
    summaries = {}
    for name, kind in (("r80", by_range), ("wet", ~by_range)):
        chosen = kind & ~np.isnan(pooled("error_mm"))
        if not chosen.any():
            continue
        error_mm, percent, random_mm = (
            pooled(key)[chosen] for key in ("error_mm", "error_percent", "random_mm")
        )
        random_mm = random_mm[~np.isnan(random_mm)]
        summaries[name] = ErrorSummary(
            spots=len(error_mm),
            mean_mm=error_mm.mean(),
            sd_mm=error_mm.std(),
            mean_percent=percent.mean(),
            sd_percent=percent.std(),
            median_absolute_mm=np.median(abs(error_mm)),
            percent_beyond_5_mm=100 * (abs(error_mm) > LARGE_ERROR_MM).mean(),
            mean_random_mm=random_mm.mean() if random_mm.size else None,
            largest_random_mm=random_mm.max() if random_mm.size else None,
            spearman_error=rank_correlation(percent, pooled("path_error")[chosen]),
            spearman_squared_error=rank_correlation(percent, pooled("path_squared_error")[chosen]),
            spearman_random_error=rank_correlation(percent, pooled("path_random_error")[chosen]),
        )
    return summaries


def rank_correlation(first: Spots, second: Spots) -> float | None:
    """Spearman's, or None where either is unknown or constant but for rounding."""
    if not all(np.ptp(values) > 1e-3 for values in (first, second)):
        return None
    return float(spearmanr(first, second).statistic)


def _measure_mm(ranges: SpotRanges, by_range: NDArray[np.bool_]) -> Spots:
    return np.where(by_range, ranges.r80_mm, np.where(ranges.hits, ranges.wet_mm, np.nan))
