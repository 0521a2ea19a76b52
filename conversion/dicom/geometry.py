"""From slice positions to a regular grid, and what is wrong with the positions."""

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from numpy.typing import ArrayLike, NDArray

from conversion.grid import Grid, as_vector

JITTER_MM = 0.11
"""Positions that were rounded to 0.1 mm stray this far from their line."""
SAME_POSITION_MM = 0.02
COSINE_TOLERANCE = 2e-4
"""A tenth of a millimetre across a 500 mm image."""
SUSTAINED_GAPS = 3
MISSING_SLICE_RATIO = 1.5

Floats = NDArray[np.float64]


def plane_axes(orientation: ArrayLike) -> Floats | None:
    """Orthonormal rows: along an image row, down a column, and their normal. None if skewed."""
    along, down = np.reshape(np.asarray(orientation, dtype=float), (2, 3))
    if not np.allclose([along @ along, down @ down, along @ down], [1, 1, 0], atol=5e-3):
        return None
    along = along / np.linalg.norm(along)
    down = down - along * (along @ down)
    down /= np.linalg.norm(down)
    return np.array([along, down, np.cross(along, down)])


@dataclass(frozen=True, eq=False)
class Planes:
    """Parallel image planes, in order along their normal. `positions_mm` are their first pixels, (n, 3)."""

    axes: Floats
    positions_mm: Floats
    rows: int
    columns: int
    pixel_spacing_mm: tuple[float, float]

    @property
    def depths_mm(self) -> Floats:
        """Each plane's distance from the first."""
        return (self.positions_mm - self.positions_mm[0]) @ self.axes[2]

    @property
    def is_even(self) -> bool:
        depths_mm = self.depths_mm
        return bool(np.abs(depths_mm - np.linspace(0, depths_mm[-1], len(depths_mm))).max() <= JITTER_MM)

    @property
    def is_one_plane(self) -> bool:
        return bool(self.depths_mm[-1] <= SAME_POSITION_MM)

    def problems(self, *, stated_spacing_mm: float | None) -> list[str]:
        count, gaps_mm = len(self.positions_mm), np.diff(self.depths_mm)
        if self.is_one_plane:
            found = "There is only one slice" if count == 1 else f"All {count} slices lie at one position"
            return [f"{found}, so this is not a volume."]
        if repeats := np.flatnonzero(gaps_mm <= SAME_POSITION_MM).tolist():
            return [
                f"{len(repeats)} of {count} slices repeat a position, first at {self._place(repeats[0])}. "
                "Send one reconstruction to a series."
            ]
        problems = []
        if missing := _missing_slices(gaps_mm, stated_spacing_mm):
            index, spacing_mm = missing[0]
            problems.append(
                f"Slices are missing: a gap of {gaps_mm[index]:.3g} mm between {self._place(index)} and "
                f"{self._place(index + 1)}, where the spacing is {spacing_mm:.3g} mm"
                + (f" ({len(missing)} such gaps)" if len(missing) > 1 else "")
                + ". Send the series again."
            )
        on_line_mm = self.positions_mm[0] + np.outer(self.depths_mm, self._step_per_mm)
        if (stray_mm := np.abs(self.positions_mm - on_line_mm).max()) > JITTER_MM:
            problems.append(
                f"The slices do not line up: one lies {stray_mm:.3g} mm to the side. "
                "Reconstruct the scan with one field of view."
            )
        return problems

    def even_grid(self) -> Grid:
        """The planes at an even spacing, which is their finest sustained one. A tilt leaves it sheared."""
        count, length_mm = len(self.positions_mm), float(self.depths_mm[-1])
        step_mm = self.axes[2]
        if not self.is_one_plane:
            if not self.is_even:
                count = max(round(length_mm / _finest_spacing_mm(np.diff(self.depths_mm))), 1) + 1
            is_sheared = np.abs((self._step_per_mm - self.axes[2]) * length_mm).max() > JITTER_MM
            step_mm = (self._step_per_mm if is_sheared else self.axes[2]) * length_mm / (count - 1)
        spacing_mm = float(np.linalg.norm(step_mm))
        direction = np.column_stack([*self.axes[:2], step_mm / spacing_mm]) + 0.0
        return Grid(
            (count, self.rows, self.columns),
            (*self.pixel_spacing_mm, spacing_mm),
            as_vector(self.positions_mm[0]),
            tuple(direction.ravel().tolist()),
        )

    def grid(self, *, upright: bool) -> Grid:
        """An orthogonal grid that covers the planes. `upright` turns it to the nearest patient axes."""
        source = self.even_grid()
        axes = self.axes
        if upright and np.array_equal(np.round(axes) @ np.round(axes).T, np.eye(3)):
            axes = np.round(axes) + 0.0
        direction = tuple(axes.T.ravel().tolist())
        if np.allclose(source.direction, direction, rtol=0, atol=COSINE_TOLERANCE):
            return replace(source, direction=direction)
        step_mm = abs(float(source.patient_from_index[:3, 2] @ axes[2]))
        spacing_mm = as_vector([*self.pixel_spacing_mm, step_mm])
        corners = (source.corners_mm - source.origin_mm) @ axes.T / spacing_mm
        first, last = np.floor(corners.min(axis=0) + 0.01), np.ceil(corners.max(axis=0) - 0.01)
        columns, rows, slices = (last - first + 1).astype(int).tolist()
        origin_mm = as_vector(source.origin_mm + (first * spacing_mm) @ axes)
        return Grid((slices, rows, columns), spacing_mm, origin_mm, direction)

    @property
    def _step_per_mm(self) -> Floats:
        """How the first pixel moves for each millimetre along the normal."""
        return np.asarray((self.positions_mm[-1] - self.positions_mm[0]) / self.depths_mm[-1])

    def _place(self, index: int) -> str:
        axis = int(np.abs(self.axes[2]).argmax())
        return f"{'xyz'[axis]} = {self.positions_mm[index, axis]:.2f}"


def _runs(gaps_mm: Floats) -> list[list[int]]:
    """The indices of the gaps, cut wherever the spacing changes."""
    tolerance_mm = np.minimum(2 * JITTER_MM, 0.3 * np.minimum(gaps_mm[1:], gaps_mm[:-1]))
    labels = np.cumsum([0, *(np.abs(np.diff(gaps_mm)) > tolerance_mm)])
    return [list(run) for _, run in groupby(range(len(gaps_mm)), labels.__getitem__)]


def _finest_spacing_mm(gaps_mm: Floats) -> float:
    gaps_mm = gaps_mm[gaps_mm > SAME_POSITION_MM] if gaps_mm.max() > SAME_POSITION_MM else gaps_mm
    sustained_mm = [gaps_mm[run].mean() for run in _runs(gaps_mm) if len(run) >= SUSTAINED_GAPS]
    return float(min(sustained_mm, default=gaps_mm.min()))


def _missing_slices(gaps_mm: Floats, stated_spacing_mm: float | None) -> list[tuple[int, float]]:
    """Each gap that is too wide, with the spacing that was expected there.

    A spacing that is sustained is deliberate, unless the headers state a finer one for every slice.
    Any other gap is measured against the sustained spacings on either side of it.
    """
    expected_mm = np.full(len(gaps_mm), np.nan)
    for run in _runs(gaps_mm):
        if len(run) >= SUSTAINED_GAPS:
            expected_mm[run] = gaps_mm[run].mean()
    sustained = np.flatnonzero(~np.isnan(expected_mm))
    if sustained.size:
        after = np.searchsorted(sustained, np.arange(len(gaps_mm)))
        neighbours = sustained[np.clip([after - 1, after], 0, sustained.size - 1)]
        expected_mm = np.where(np.isnan(expected_mm), expected_mm[neighbours].max(axis=0), expected_mm)
    else:
        expected_mm[:] = gaps_mm.min()
    if stated_spacing_mm:
        expected_mm = np.minimum(expected_mm, stated_spacing_mm)
    too_wide = np.flatnonzero(gaps_mm > MISSING_SLICE_RATIO * expected_mm)
    return [(int(index), float(expected_mm[index])) for index in too_wide]
