"""Range errors summed up over spots and patients."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel
from scipy.stats import spearmanr

from conversion.protons.comparison import RangeComparison, Spots

_LARGE_ERROR_MM = 5.0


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
            percent_beyond_5_mm=100 * (abs(error_mm) > _LARGE_ERROR_MM).mean(),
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
