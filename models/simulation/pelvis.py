"""Paints one patient's pelvis, lying on a couch, into a tissue map."""

import numpy as np
from numpy.typing import NDArray

from conversion.grid import Grid
from models.simulation import atlas
from models.simulation.atlas import Part, Parts, draw_parts
from models.simulation.fields import SmoothField
from models.simulation.shapes import Floats, Space
from models.simulation.tissue_map import GRADES, Tissue, TissueMap, axes_mm

_SLAB_VOXELS = 1_000_000
_BEND_MM = 2.5
_SKIN_MM = 1.8
_FAT_PLANE_MM = 1.8
_WALL_MM = 3.0
_ABDOMINAL_WALL_MM = 11.0
_COUCH_HALF_WIDTH_MM = 205.0
_COUCH_DEPTH_MM = 26.0
_COUCH_SHELL_MM = 3.5


def grow_pelvis(rng: np.random.Generator, grid: Grid) -> TissueMap:
    """The hips lie about the origin of the axial `grid`'s frame. The body runs on for 45 cm either way."""
    parts = draw_parts(rng)
    usual_grade, gassiness = rng.uniform(0.35, 0.65), rng.uniform(-0.3, 0.3)
    bend_x, bend_y, fat, broad, fine = (SmoothField(rng, grid, length) for length in (70, 70, 90, 22, 6))
    tissues, grades = np.zeros((2, *grid.shape), np.uint8)
    for slices in grid.slabs(max(1, _SLAB_VOXELS // (grid.shape[1] * grid.shape[2]))):
        x, y, z = axes_mm(grid.slab(slices))
        space = Space(
            x / parts.scale[0] + _BEND_MM * bend_x[slices],
            y / parts.scale[1] + _BEND_MM * bend_y[slices],
            z / parts.scale[2],
        )
        texture = 0.7 * (broad[slices] + fine[slices])
        painter = _Painter(parts, space, tissues[slices])
        painter.paint_body(fat=fat[slices], y_mm=y)
        painter.paint_organs(gas=broad[slices] + gassiness)
        painter.paint_bones()
        painter.paint_couch(x, y)
        grades[slices] = np.clip((usual_grade + 0.17 * texture) * GRADES, 0, GRADES - 1)
    return TissueMap(tissues, grades, grid)


class _Painter:
    """Paints one slab. Later parts cover earlier ones."""

    def __init__(self, parts: Parts, space: Space, tissues: NDArray[np.uint8]) -> None:
        self.parts, self.space, self.tissues = parts, space, tissues
        self.couch_y_mm = (max(atlas.OUTLINE_BACK_MM) + 0.3 * parts.fat_mm) * parts.scale[1]
        self.fascia_mm = _distance_to_fascia_mm(space)

    def paint_body(self, *, fat: Floats, y_mm: Floats) -> None:
        fat_mm = np.asarray(self.parts.fat_mm * (1 + 0.12 * fat), np.float32)
        # The couch flattens the back.
        skin_mm = -_smooth_minimum(fat_mm - self.fascia_mm, self.couch_y_mm + 1.5 - y_mm, 8)
        self.tissues[skin_mm < 0] = Tissue.SKIN
        self.tissues[skin_mm < -_SKIN_MM] = Tissue.FAT
        self.fascia_mm = np.maximum(self.fascia_mm, skin_mm + 2 * _SKIN_MM)
        wall = (self.fascia_mm < 0) & (self.fascia_mm > -_ABDOMINAL_WALL_MM)
        self.tissues[wall & (self.space.z > np.maximum(75 + 0.9 * self.space.y, 30))] = Tissue.MUSCLE
        for muscle in self.parts.muscles:
            self._paint(muscle, (_FAT_PLANE_MM, Tissue.FAT), (0, Tissue.MUSCLE))

    def paint_organs(self, *, gas: Floats) -> None:
        self._paint(self.parts.vessels, (0, Tissue.BLOOD))
        self._paint(self.parts.glands, (0, Tissue.GLAND))
        for loop in self.parts.gut:
            self._paint(loop, (_FAT_PLANE_MM, Tissue.FAT), (0, Tissue.GLAND), (-_WALL_MM, Tissue.FAECES))
        # Most gas is in the rectum, behind the loops of bowel.
        gassy = gas > np.clip(1 - self.space.y / 70, 0.45, 1.0)
        self.tissues[gassy & (self.tissues == Tissue.FAECES)] = Tissue.GAS
        self._paint(self.parts.bladder, (0, Tissue.MUSCLE), (-_WALL_MM, Tissue.URINE))

    def paint_bones(self) -> None:
        bone = ((0, Tissue.CORTEX), (-self.parts.cortex_mm, Tissue.MARROW))
        self._paint(self.parts.spine, *bone)
        self._paint(self.parts.discs, (0, Tissue.CARTILAGE))
        self._paint(self.parts.spinal_canal, (0, Tissue.URINE))
        for hip in self.parts.hips:
            self._paint(hip, *bone)
        self._paint(self.parts.hip_joints, (0, Tissue.CARTILAGE))
        for femur in self.parts.femurs:
            box, distance_mm = self.space.distance_mm(femur)
            thickening = np.interp(self.space.z[box[0]], (-90, -15), (2.6, 0.7))
            self.tissues[box][distance_mm < 0] = Tissue.CORTEX
            self.tissues[box][distance_mm < -self.parts.cortex_mm * thickening] = Tissue.MARROW

    def paint_couch(self, x_mm: Floats, y_mm: Floats) -> None:
        half_depth_mm = _COUCH_DEPTH_MM / 2
        beyond_side_mm = np.maximum(np.abs(x_mm) - _COUCH_HALF_WIDTH_MM + half_depth_mm, 0)
        distance_mm = np.hypot(beyond_side_mm, y_mm - self.couch_y_mm - half_depth_mm)[0] - half_depth_mm
        self.tissues[:, distance_mm < 0] = Tissue.COUCH_SHELL
        self.tissues[:, distance_mm < -_COUCH_SHELL_MM] = Tissue.COUCH_FOAM

    def _paint(self, part: Part, *layers: tuple[float, Tissue]) -> None:
        """Each layer fills what is nearer than its distance, and nothing reaches into the skin's fat."""
        box, distance_mm = self.space.distance_mm(part)
        distance_mm = np.maximum(distance_mm, self.fascia_mm[box])
        for within_mm, tissue in layers:
            self.tissues[box][distance_mm < within_mm] = tissue


def _distance_to_fascia_mm(space: Space) -> Floats:
    """About how far each voxel lies outside the muscles' envelope: a trunk that parts into two thighs."""
    half_width, front, back = (
        np.interp(space.z, atlas.OUTLINE_Z_MM, outline).astype(np.float32)
        for outline in (atlas.OUTLINE_HALF_WIDTH_MM, atlas.OUTLINE_FRONT_MM, atlas.OUTLINE_BACK_MM)
    )
    x = np.abs(space.x)
    half_depth = (back - front) / 2
    level = ((x / half_width) ** 2.7 + np.abs((space.y - front) / half_depth - 1) ** 2.7) ** (1 / 2.7)
    # The trunk ends at the crotch, and gives way to the thighs gradually at the sides.
    below_mm = np.maximum(-40 - space.z, 0)
    trunk = (level - 1) * half_depth + below_mm**2 / (16 + x)
    thigh_radius = np.interp(space.z, (-450, -70, -30, 30), (58, 76, 72, 40)).astype(np.float32)
    thigh = np.sqrt((x - 88) ** 2 + ((space.y - 8) / 1.08) ** 2) - thigh_radius
    return _smooth_minimum(trunk, thigh, 10)


def _smooth_minimum(first: Floats, second: Floats, width: float) -> Floats:
    overlap = np.maximum(width - np.abs(first - second), 0)
    return np.asarray(np.minimum(first, second) - overlap**2 / (4 * width))
