"""From slice positions to a regular grid, and what is wrong with the positions."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from conversion.dicom.gaps import (
    JITTER_MM,
    SAME_POSITION_MM,
    Floats,
    finest_spacing_mm,
    is_even,
    missing_slices,
)
from conversion.dicom.stack import Resampling
from conversion.grid import Grid, as_vector

COSINE_TOLERANCE = 2e-4
"""A tenth of a millimetre across a 500 mm image."""
_SKEW_TOLERANCE = 2e-3
"""Direction cosines that were rounded to three decimals are this far from orthonormal."""


def plane_axes(orientation: ArrayLike) -> Floats | None:
    """Orthonormal rows: along an image row, down a column, and their normal. None if skewed."""
    along, down = np.reshape(np.asarray(orientation, dtype=float), (2, 3))
    if not np.allclose([along @ along, down @ down, along @ down], [1, 1, 0], rtol=0, atol=_SKEW_TOLERANCE):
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
        return np.asarray((self.positions_mm - self.positions_mm[0]) @ self.axes[2])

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
        if missing := missing_slices(gaps_mm, stated_spacing_mm):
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

    def _even_grid(self) -> Grid:
        """The planes at an even spacing, which is their finest sustained one. A tilt leaves it sheared."""
        count, length_mm = len(self.positions_mm), float(self.depths_mm[-1])
        step_mm = self.axes[2]
        if not self.is_one_plane:
            if not is_even(self.depths_mm):
                count = max(round(length_mm / finest_spacing_mm(np.diff(self.depths_mm))), 1) + 1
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

    def grid(self, *, upright: bool) -> tuple[Grid, Resampling | None]:
        """An orthogonal grid that covers the planes, and why they do not lie on it, if they do not.

        `upright` turns the grid to the nearest patient axes.
        """
        source = self._even_grid()
        axes, nearest = self.axes, np.round(self.axes) + 0.0
        if upright and np.array_equal(nearest @ nearest.T, np.eye(3)):
            axes = nearest
        direction = tuple((axes.T.ravel() + 0.0).tolist())
        faults = [] if is_even(self.depths_mm) else ["unevenly spaced"]
        if np.allclose(source.direction, direction, rtol=0, atol=COSINE_TOLERANCE):
            grid = replace(source, direction=direction)
        else:
            grid = self._covering_grid(source, axes)
            tilt_deg = np.degrees(np.arccos(min(self.axes[2] @ source.direction[2::3], 1)))
            faults.append(f"tilted by {tilt_deg:.1f} degrees" if tilt_deg >= 0.05 else "oblique")
        return grid, Resampling(reason=" and ".join(faults), even_grid=source) if faults else None

    def _covering_grid(self, source: Grid, axes: Floats) -> Grid:
        step_mm = abs(float(source.patient_from_index[:3, 2] @ axes[2]))
        spacing_mm = as_vector([*self.pixel_spacing_mm, step_mm])
        corners = (source.corners_mm - source.origin_mm) @ axes.T / spacing_mm
        first, last = np.floor(corners.min(axis=0) + 0.01), np.ceil(corners.max(axis=0) - 0.01)
        columns, rows, slices = (last - first + 1).astype(int).tolist()
        origin_mm = as_vector(source.origin_mm + (first * spacing_mm) @ axes)
        return Grid((slices, rows, columns), spacing_mm, origin_mm, tuple((axes.T.ravel() + 0.0).tolist()))

    @property
    def _step_per_mm(self) -> Floats:
        """How the first pixel moves for each millimetre along the normal."""
        return np.asarray((self.positions_mm[-1] - self.positions_mm[0]) / self.depths_mm[-1])

    def _place(self, index: int) -> str:
        axis = int(np.abs(self.axes[2]).argmax())
        return f"{'xyz'[axis]} = {self.positions_mm[index, axis]:.2f}"
