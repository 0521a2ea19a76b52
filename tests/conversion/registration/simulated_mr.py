"""An MR made from a real CT under a known transform. It shares no code with the registration."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from conversion.grid import Grid, as_vector
from conversion.volume import Volume

HU = (-1000, -400, -130, -70, 10, 70, 200, 500, 3000)
CONTRASTS = {
    "t1": (0, 0, 900, 900, 350, 330, 550, 60, 20),
    "t2": (0, 0, 650, 650, 800, 250, 350, 50, 20),
    "fat-suppressed": (0, 0, 90, 90, 600, 650, 250, 40, 20),
}


@dataclass
class SimulatedMr:
    volume: Volume
    ct_points_mm: np.ndarray
    mr_points_mm: np.ndarray

    def errors_mm(self, found_mm):
        """How far from the truth a registration has put `ct_points_mm`, which are spread through the body."""
        return np.linalg.norm(np.subtract(found_mm, self.mr_points_mm), axis=1)


def simulate_mr(ct, seed, *, contrast="t1", spacing_mm=(1.5, 1.5, 4.0), length_mm=300, knot_mm=100, noise=25):
    """Shifted by 30 mm, turned by 10 degrees and deformed by up to 10 mm, with bias and Rician noise."""
    random = np.random.default_rng(seed)
    shape = tuple(round(mm / step) for mm, step in zip((length_mm, 340, 440), spacing_mm[::-1], strict=True))
    centre_mm = ct.grid.centre_mm
    grid = Grid(shape, spacing_mm, as_vector(centre_mm - (np.array(shape[::-1]) - 1) * spacing_mm / 2))
    axis, shift = (vector / np.linalg.norm(vector) for vector in random.normal(size=(2, 3)))
    rigid = sitk.VersorRigid3DTransform(axis, np.radians(10), 30 * shift, centre_mm)

    coarse = grid.axial((5.0, 5.0, 5.0))
    knots = [round(5 * count / knot_mm) + 1 for count in coarse.shape]

    def smooth_field():
        return ndimage.zoom(
            random.normal(size=knots), np.divide(coarse.shape, knots), order=3, mode="nearest"
        )

    vectors = np.stack([smooth_field() for _ in range(3)], axis=-1)
    field = sitk.GetImageFromArray(vectors * 10 / np.linalg.norm(vectors, axis=-1).max(), isVector=True)
    field.SetOrigin(coarse.origin_mm)
    field.SetSpacing(coarse.spacing_mm)
    ct_from_mr = sitk.CompositeTransform([rigid, sitk.DisplacementFieldTransform(field)])

    hu = ct.resampled(grid, outside=-1000, transform=ct_from_mr).voxels
    # An MR shows no couch, and none of the CT's noise.
    body = ndimage.binary_opening(hu > -400, np.ones((1, 5, 5), bool))
    signal = np.interp(ndimage.gaussian_filter(hu, (0, 0.7, 0.7)), HU, CONTRASTS[contrast])
    signal *= ndimage.binary_dilation(body, np.ones((1, 3, 3), bool))
    signal *= Volume(np.exp(0.1 * smooth_field()), coarse).resampled(grid, outside=1).voxels
    voxels = np.hypot(signal + random.normal(0, noise, shape), random.normal(0, noise, shape))
    points_mm = grid.points_mm(random.choice(np.argwhere(body), 3000)[:, ::-1])
    ct_points_mm = np.array([ct_from_mr.TransformPoint(point) for point in points_mm])
    return SimulatedMr(Volume(voxels.astype(np.int16), grid), ct_points_mm, points_mm)
