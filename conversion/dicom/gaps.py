"""Tells jitter, a deliberate change of spacing and a missing slice apart."""

from itertools import groupby

import numpy as np
from numpy.typing import NDArray

JITTER_MM = 0.11
"""Positions that were rounded to 0.1 mm stray this far from their line."""
SAME_POSITION_MM = 0.02
SUSTAINED_GAPS = 3
MISSING_SLICE_RATIO = 1.5
_SAME_SPACING_RATIO = 1.25

Floats = NDArray[np.float64]


def is_even(depths_mm: Floats) -> bool:
    even_mm = np.linspace(depths_mm[0], depths_mm[-1], len(depths_mm))
    return bool(np.abs(depths_mm - even_mm).max() <= JITTER_MM)


def finest_spacing_mm(gaps_mm: Floats) -> float:
    """The finest spacing that is sustained. Gaps that only waver have their mean."""
    gaps_mm = gaps_mm[gaps_mm >= min(SAME_POSITION_MM, gaps_mm.max())]
    if gaps_mm.max() <= _SAME_SPACING_RATIO * gaps_mm.min():
        return float(gaps_mm.mean())
    return float(min((gaps_mm[run].mean() for run in _sustained_runs(gaps_mm)), default=gaps_mm.min()))


def missing_slices(gaps_mm: Floats, stated_spacing_mm: float | None) -> list[tuple[int, float]]:
    """The index of each gap that is too wide, with the spacing that was expected there.

    A sustained spacing is deliberate, and any other gap is measured against the sustained ones beside it.
    The loss of every other slice leaves an even stack, and shows only against the stated spacing.
    """
    expected_mm = np.full(len(gaps_mm), gaps_mm.min())
    runs = _sustained_runs(gaps_mm)
    for before, after in zip([None, *runs], [*runs, None], strict=True):
        if beside_mm := [gaps_mm[run].mean() for run in (before, after) if run]:
            expected_mm[before.stop if before else 0 : after.start if after else None] = max(beside_mm)
        if after:
            expected_mm[after] = gaps_mm[after].mean()
    if stated_spacing_mm and is_even(np.cumsum([0, *gaps_mm])):
        expected_mm = np.minimum(expected_mm, stated_spacing_mm)
    too_wide = np.flatnonzero(gaps_mm > MISSING_SLICE_RATIO * expected_mm)
    return [(int(index), float(expected_mm[index])) for index in too_wide]


def _sustained_runs(gaps_mm: Floats) -> list[slice]:
    tolerance_mm = np.minimum(2 * JITTER_MM, 0.3 * np.minimum(gaps_mm[1:], gaps_mm[:-1]))
    labels = np.cumsum([0, *(np.abs(np.diff(gaps_mm)) > tolerance_mm)])
    runs = (list(run) for _, run in groupby(range(len(gaps_mm)), labels.__getitem__))
    return [slice(run[0], run[-1] + 1) for run in runs if len(run) >= SUSTAINED_GAPS]
