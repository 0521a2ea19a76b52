"""The body outline: all that lies within the skin, gas included, without couch or blankets."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from conversion.masks import bounding_box, grown, opened, shrunk
from conversion.volume import Volume

SKIN_HU = -400.0
# The outline is found on every few voxels, and only its edge at full resolution.
_COARSE_MM = 3.0
_SMALLEST_PART = 0.03
_MR_SKIN_LEVEL = 0.08


def ct_body(volume: Volume) -> NDArray[np.bool_]:
    """True inside the body, on the grid of a volume in HU."""
    return _outline(volume, SKIN_HU)


def mr_body(volume: Volume) -> NDArray[np.bool_]:
    """True inside the body, on the grid of an MR volume of any gain. Of a Dixon pair, give the sum."""
    rows, columns = _strides(volume)
    smooth = ndimage.uniform_filter(volume.voxels[:, ::rows, ::columns].astype(np.float32), (1, 3, 3))
    dark, bright = np.percentile(smooth[smooth != 0] if smooth.any() else smooth, (10, 99))
    # In a volume cropped to lie within the body, the darkest voxels are tissue and not noise.
    noise_floor = min(max(dark, 0), _MR_SKIN_LEVEL * bright)
    return _outline(volume, float(noise_floor + _MR_SKIN_LEVEL * bright))


def _strides(volume: Volume) -> tuple[int, int]:
    column_mm, row_mm, _ = volume.grid.spacing_mm
    return max(1, round(_COARSE_MM / row_mm)), max(1, round(_COARSE_MM / column_mm))


def _outline(volume: Volume, threshold: float) -> NDArray[np.bool_]:
    rows, columns = _strides(volume)
    dense = volume.voxels[:, rows // 2 :: rows, columns // 2 :: columns] > threshold
    # Opening removes the couch's thin shells. It would also break the thin skin over a sinus or bowel loop,
    # so holes are sought with what it took from beside the body put back.
    solid = _large_parts(opened(dense))
    body = np.zeros(volume.grid.shape, bool)
    if not solid.any():
        return body
    coarse = solid | opened(_filled(dense & grown(solid, 1)))
    # 2 well inside, and 1 at the edge, where the threshold decides.
    zones = shrunk(coarse, 1).view(np.uint8) + grown(coarse, 1)
    # One more coarse voxel reaches the fine voxels beyond the last one sampled.
    zones = np.pad(zones, ((0, 0), (0, 1), (0, 1)), mode="edge")
    _, height, width = body.shape
    for index, plane in enumerate(volume.voxels):
        zone = zones[index].repeat(columns, axis=1).repeat(rows, axis=0)[:height, :width]
        body[index] = zone + (plane > threshold) > 1
    return body


def _large_parts(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    labels = ndimage.label(mask)[0][mask]
    sizes, large = np.bincount(labels, minlength=1), mask.copy()
    large[mask] = (sizes > _SMALLEST_PART * sizes.max())[labels]
    return large


def _filled(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The mask with what it encloses in each slice."""
    within_slice = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))
    filled, box = mask.copy(), bounding_box(mask)
    labels, count = ndimage.label(~mask[box], within_slice)
    enclosed = np.ones(count + 1, bool)
    enclosed[labels[:, (0, -1)]] = enclosed[labels[:, :, (0, -1)]] = False
    filled[box] |= enclosed[labels]
    return filled
