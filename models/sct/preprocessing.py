"""From MR as scanned to a network's input. Training and inference share this one path."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from conversion.body import mr_body
from conversion.errors import InputError
from conversion.grid import Grid, as_vector
from conversion.terms import Role
from conversion.volume import Volume
from models.sct.architectures import Architecture
from models.sct.paper.preprocessing import corrected, matched
from models.sct.settings import SctSettings
from models.sct.shading import remove_shading

# Training varies the scale by more than this, and resampling a scan that needs none would only blur it.
_PIXEL_TOLERANCE = 1.15
_SLICE_TOLERANCE = 1.35
_MOST_VOXELS = 400_000_000
_LEAST_SHARED_BODY = 0.98
_LEAST_WHOLE_SPAN = 1 / 3
_SIGNAL = 0.15


@dataclass(frozen=True)
class PreparedMr:
    """`channels` is (channels, slices, rows, columns), with 0 for no signal and about 1 for bright tissue."""

    channels: NDArray[np.float32]
    body: NDArray[np.bool_]
    grid: Grid

    @property
    def signal(self) -> NDArray[np.bool_]:
        """Where the MR is too bright for gas, noise or a ghost."""
        return np.asarray(self.channels.max(axis=0) > _SIGNAL)


def prepare_mr(volumes: Mapping[Role, Volume], roles: Sequence[Role], settings: SctSettings) -> PreparedMr:
    """The volumes in `roles`, which share a frame of reference, on the axial grid that the sCT will have."""
    if missing := [role for role in roles if role not in volumes]:
        raise InputError(f"The model needs {', '.join(missing)}, which is missing. Add that series.")
    scans = [_roughly_scaled(volumes[role], role) for role in roles]
    grid = _working_grid(scans[0], settings)
    channels = np.stack([_on_grid(scan, grid) for scan in scans])
    body = _body(channels, grid)
    for role, scan in zip(roles[1:], scans[1:], strict=True):
        _require_coverage(role, scan.grid, Volume(body, grid))
    if settings.architecture is Architecture.PIX2PIX:
        channels = np.stack([corrected(Volume(channel, grid), body) for channel in channels])
        if settings.mr_quantiles:
            channels = matched(channels, body, settings.mr_quantiles)
        return PreparedMr(channels, body, grid)
    remove_shading(channels, body, grid.spacing_mm)
    for channel in channels:
        channel /= max(np.percentile(channel[:, ::2, ::2][body[:, ::2, ::2]], 98), 0.01)
    # Far from the coil, the first outline can miss dark muscle.
    return PreparedMr(channels, _body(channels, grid), grid)


def _roughly_scaled(volume: Volume, role: Role) -> Volume:
    """Removes the scanner's arbitrary gain, well enough to find the body."""
    bright = float(np.percentile(volume.voxels[:, ::4, ::4], 99.8)) if np.isfinite(volume.voxels).all() else 0
    if bright <= 0:
        raise InputError(f"The {role} volume is empty or has values that are not numbers. Export it again.")
    return Volume(np.divide(volume.voxels, bright, dtype=np.float32), volume.grid)


def _body(channels: NDArray[np.float32], grid: Grid) -> NDArray[np.bool_]:
    body = mr_body(Volume(channels.sum(axis=0), grid))
    if not body[:, ::2, ::2].any():
        raise InputError("No body was found in the MR. Check that it is the right series.")
    return body


def _working_grid(scan: Volume, settings: SctSettings) -> Grid:
    finer_mm, _, z_mm = scan.grid.axial_spacing_mm
    pixel_mm = _own_or_wanted(finer_mm, settings.pixel_mm, _PIXEL_TOLERANCE)
    spacing_mm = np.array([pixel_mm, pixel_mm, _own_or_wanted(z_mm, settings.slice_mm, _SLICE_TOLERANCE)])
    low_mm, high_mm = scan.grid.corners_mm.min(axis=0), scan.grid.corners_mm.max(axis=0)
    low_mm[2], high_mm[2] = _whole_slices_mm(scan)
    steps = np.floor((high_mm - low_mm) / spacing_mm + 0.01).astype(int)
    columns, rows, slices = (steps + 1).tolist()
    if columns * rows * slices > _MOST_VOXELS:
        size = " x ".join(f"{mm:.0f}" for mm in high_mm - low_mm)
        raise InputError(f"The MR spans {size} mm, which is no patient. Check its pixel spacing.")
    origin_mm = (low_mm + high_mm - steps * spacing_mm) / 2
    return Grid((slices, rows, columns), as_vector(spacing_mm), as_vector(origin_mm))


def _own_or_wanted(own_mm: float, wanted_mm: float, tolerance: float) -> float:
    return own_mm if 1 / tolerance <= own_mm / wanted_mm <= tolerance else wanted_mm


def _whole_slices_mm(scan: Volume) -> tuple[float, float]:
    """The span of z in which a tilted scan's end faces do not cut a wedge from the body."""
    axis = 2 - scan.grid.lengthwise_axis
    whole_mm = scan.grid.corners_mm[:, 2]
    faces_mm = []
    for end in 0, scan.grid.shape[axis] - 1:
        indices = np.insert(np.argwhere(scan.voxels.take(end, axis) > _SIGNAL), axis, end, axis=1)
        faces_mm.append(scan.grid.points_mm(indices[:, ::-1])[:, 2])
    lower_mm, upper_mm = faces_mm if scan.grid.direction[8 - axis] > 0 else faces_mm[::-1]
    low_mm, high_mm = lower_mm.max(initial=whole_mm.min()), upper_mm.min(initial=whole_mm.max())
    if high_mm - low_mm < _LEAST_WHOLE_SPAN * np.ptp(whole_mm):
        tilt_deg = np.degrees(np.arccos(min(abs(scan.grid.direction[8 - axis]), 1)))
        raise InputError(
            f"The MR is tilted by {tilt_deg:.0f} degrees, so only {max(high_mm - low_mm, 0):.0f} mm of its "
            f"{np.ptp(whole_mm):.0f} mm give whole axial slices. Scan with less tilt or more slices."
        )
    return low_mm, high_mm


def _on_grid(scan: Volume, grid: Grid) -> NDArray[np.float32]:
    if scan.grid.matches(grid):
        return scan.voxels
    wanted_mm = np.take(grid.spacing_mm, np.abs(np.reshape(scan.grid.direction, (3, 3))).argmax(axis=0))
    factors = np.clip(wanted_mm / scan.grid.spacing_mm + 0.1, 1, scan.grid.shape[::-1]).astype(int)
    if factors.max() > 1:
        # Sampling a finer scan would keep all its noise. Repeated edges keep the field of view whole.
        padded = sitk.ZeroFluxNeumannPad(scan.to_sitk(), [0, 0, 0], (factors - 1).tolist())
        scan = Volume.from_sitk(sitk.BinShrink(padded, factors.tolist()))
    return scan.resampled(grid, outside=0).voxels


def _require_coverage(role: Role, scanned: Grid, body: Volume) -> None:
    points_mm = body.grid.points_mm(np.argwhere(body.voxels[:, ::4, ::4])[:, ::-1] * (4, 4, 1))
    indices = scanned.indices(points_mm)
    share = ((indices >= -0.5) & (indices <= np.array(scanned.shape[::-1]) - 0.5)).all(axis=1).mean()
    if share < _LEAST_SHARED_BODY:
        raise InputError(
            f"The {role} volume covers only {share:.0%} of the body in the model's first channel. "
            "Scan all channels with one field of view."
        )
