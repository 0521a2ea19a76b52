"""Finds a phantom's inserts in a scan, wherever it lies and however it was turned.

In each slice, the densest insert is sought by its CT number and size, and the table's layout is swung around
it, both ways up, until the other inserts read as they should. Slices are independent, so a tilt does no harm.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from conversion.calibration.documents import Insert
from conversion.errors import InputError
from conversion.grid import Grid
from conversion.volume import Volume

CORE_SHARE_OF_RADIUS = 0.62
_SMOOTHING_MM = 1.5
_SLICE_STEP_MM = 2.0
_TURNS = np.exp(1j * np.radians(np.arange(0, 360, 0.5)))
# Points of the unit disc: its centre and two rings.
_PROBES = np.concatenate([[0], *(size * np.exp(2j * np.pi * np.arange(8) / 8) for size in (0.45, 0.8))])

Core = tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp]]


@dataclass(frozen=True, eq=False)
class Placement:
    """The usable slices, and in each the inserts' centres: column + 1j x row, in mm from the corner."""

    inserts: Sequence[Insert]
    grid: Grid
    slices: NDArray[np.intp]
    centres_mm: NDArray[np.complex128]

    def core(self, number: int) -> Core:
        """The indices of the voxels well inside one insert, in all usable slices."""
        column_mm, row_mm, _ = self.grid.spacing_mm
        radius_mm = CORE_SHARE_OF_RADIUS * self.inserts[number].radius_mm
        reach = int(radius_mm / min(column_mm, row_mm)) + 1
        centres = self.centres_mm[:, number, None, None]
        slices, rows, columns = np.broadcast_arrays(
            self.slices[:, None, None],
            np.rint(centres.imag / row_mm).astype(np.intp) + np.arange(-reach, reach + 1)[:, None],
            np.rint(centres.real / column_mm).astype(np.intp) + np.arange(-reach, reach + 1),
        )
        inside = abs(columns * column_mm + 1j * rows * row_mm - centres) <= radius_mm
        inside &= (rows >= 0) & (rows < self.grid.shape[1]) & (columns >= 0) & (columns < self.grid.shape[2])
        return slices[inside], rows[inside], columns[inside]


@dataclass(frozen=True, eq=False)
class _Pose:
    slice_index: int
    centres_mm: NDArray[np.complex128]
    means_hu: NDArray[np.float64]
    spreads_hu: NDArray[np.float64]
    cost: float


def locate_inserts(volume: Volume, inserts: Sequence[Insert], expected_hu: Sequence[float]) -> Placement:
    """`expected_hu` need be right only to some tens of HU in soft tissue, and a fifth in bone."""
    expected = np.array(expected_hu)
    step = max(1, round(_SLICE_STEP_MM / volume.grid.spacing_mm[2]))
    poses = [
        pose
        for index in range(0, volume.grid.shape[0], step)
        if (pose := _best_pose(volume, index, inserts, expected))
    ]
    if not poses:
        densest = inserts[int(expected.argmax())]
        raise InputError(
            f"No slice shows the insert {densest.material.name!r} (about {expected.max():.0f} HU, radius "
            f"{densest.radius_mm:g} mm). Check that the table is this phantom's, and scan across the inserts."
        )
    matching = [pose for pose in poses if _misfits(pose, expected).max() <= 1]
    if not matching:
        best = min(poses, key=lambda pose: pose.cost)
        worst = int(_misfits(best, expected).argmax())
        raise InputError(
            f"The table does not fit the scan. At best, {inserts[worst].material.name!r} reads "
            f"{best.means_hu[worst]:.0f} +/- {best.spreads_hu[worst]:.0f} HU where about "
            f"{expected[worst]:.0f} is expected. Check its row, and that the table is this phantom's."
        )
    usable = _agreeing(matching)
    slices = np.array([pose.slice_index for pose in usable], dtype=np.intp)
    return Placement(inserts, volume.grid, slices, np.array([pose.centres_mm for pose in usable]))


def _tolerance_hu(expected: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(12 + 0.07 * expected.clip(min=0) + 0.02 * abs(expected))


def _best_pose(
    volume: Volume, index: int, inserts: Sequence[Insert], expected: NDArray[np.float64]
) -> _Pose | None:
    column_mm, row_mm, _ = volume.grid.spacing_mm
    tolerance, anchor = _tolerance_hu(expected), int(expected.argmax())
    least_anchor_hu = expected[anchor] - 3 * tolerance[anchor]
    if volume.voxels[index].max() < least_anchor_hu:
        return None
    image = ndimage.gaussian_filter(
        volume.voxels[index].astype(np.float32), (_SMOOTHING_MM / row_mm, _SMOOTHING_MM / column_mm)
    )
    layout = np.array([complex(insert.x_mm, insert.y_mm) for insert in inserts])
    layout -= layout[anchor]
    turned = np.concatenate([np.outer(_TURNS, layout), np.outer(_TURNS, layout.conj())])
    radii_mm = np.array([insert.radius_mm for insert in inserts])

    def read(centres_mm: NDArray[np.complex128], share_of_radius: float) -> NDArray[np.float32]:
        points = centres_mm[..., None] + share_of_radius * np.outer(radii_mm, _PROBES)
        rows = np.rint(points.imag / row_mm).astype(np.intp).clip(0, image.shape[0] - 1)
        columns = np.rint(points.real / column_mm).astype(np.intp).clip(0, image.shape[1] - 1)
        return np.asarray(image[rows, columns])

    poses = []
    for centre_mm in _discs(image > least_anchor_hu, radii_mm[anchor], column_mm, row_mm):
        errors = (read(centre_mm + turned, 1.0) - expected[:, None]) / tolerance[:, None]
        costs = np.log1p((errors**2).mean(axis=2)).sum(axis=1)
        centres_mm = centre_mm + turned[costs.argmin()]
        values = read(centres_mm, CORE_SHARE_OF_RADIUS / abs(_PROBES).max()).astype(float)
        poses.append(_Pose(index, centres_mm, values.mean(axis=1), values.std(axis=1), costs.min()))
    return min(poses, key=lambda pose: pose.cost, default=None)


def _discs(mask: NDArray[np.bool_], radius_mm: float, column_mm: float, row_mm: float) -> list[complex]:
    """The centres of the patches whose area is about that of a disc of that radius."""
    labels, _ = ndimage.label(mask)
    areas = np.bincount(labels[mask], minlength=1) * column_mm * row_mm / (np.pi * radius_mm**2)
    fitting = np.flatnonzero((areas > 0.3) & (areas < 1.6))
    patches = (np.nonzero(labels == label) for label in fitting)
    return [complex(columns.mean() * column_mm, rows.mean() * row_mm) for rows, columns in patches]


def _misfits(pose: _Pose, expected: NDArray[np.float64]) -> NDArray[np.float64]:
    """Above 1 where an insert has the wrong CT number, or is not uniform."""
    tolerance = _tolerance_hu(expected)
    uneven = pose.spreads_hu / (tolerance / 2 + 3 * np.median(pose.spreads_hu))
    return np.asarray(np.maximum(abs(pose.means_hu - expected) / (3 * tolerance), uneven))


def _agreeing(poses: list[_Pose]) -> list[_Pose]:
    """Without the slices at the inserts' ends, or through a bubble, which read differently from the rest."""
    means = np.array([pose.means_hu for pose in poses])
    typical = np.median(means, axis=0)
    scatter = 1.5 * np.median(abs(means - typical))
    departures = (abs(means - typical) / (3 + 5 * scatter + 0.01 * abs(typical))).max(axis=1)
    return [
        pose
        for pose, departure in zip(poses, departures, strict=True)
        if departure <= max(1, departures.min())
    ]
