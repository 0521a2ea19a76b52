"""A stylised adult male pelvis, and how it varies from one patient to the next.

Millimetres in DICOM's axes, from midway between the femoral heads. Paired parts are listed for the left side.
"""

from dataclasses import dataclass, replace

import numpy as np

from conversion.grid import as_vector
from models.simulation.shapes import Capsule, Ellipsoid, Solid, tube

Part = list[Solid]

OUTLINE_Z_MM = (-110, -40, 0, 70, 130, 200, 450)
OUTLINE_HALF_WIDTH_MM = (156, 160, 158, 150, 141, 132, 140)
OUTLINE_FRONT_MM = (-62, -72, -76, -84, -94, -100, -105)
OUTLINE_BACK_MM = (84, 100, 102, 100, 96, 90, 92)

_FEMORAL_HEAD = Ellipsoid((88, 0, 0), (23, 23, 23))
_FEMUR = [
    _FEMORAL_HEAD,
    Ellipsoid((136, 16, -16), (15, 20, 24)),
    Ellipsoid((106, 20, -58), (10, 9, 12)),
    *tube([(92, 1, -3, 17), (108, 6, -16, 14.5), (124, 11, -32, 21), (119, 6, -85, 16), (96, 0, -480, 14)]),
]
_ILIAC_CREST = np.array(
    [
        (102, -34, 45),
        (116, -44, 88),
        (132, -14, 118),
        (118, 24, 140),
        (84, 56, 138),
        (48, 76, 108),
        (48, 68, 70),
    ]
)
_PELVIC_RING = [
    Ellipsoid((79, 2, 11), (28, 37, 35)),
    *tube([(80, 6, 30, 19), (70, 28, 62, 14), (56, 52, 85, 11)]),
    *tube([(68, -24, 4, 12), (36, -44, -12, 8.5), (13, -52, -20, 10), (11, -44, -42, 8), (34, -6, -62, 6.5)]),
    *tube([(34, -6, -62, 6.5), (58, 32, -58, 13), (65, 32, -22, 13), (68, 26, 10, 15)]),
]
_SACRAL_WING: Part = [Ellipsoid((26, 46, 96), (25, 18, 23), -10), Ellipsoid((15, 72, 64), (23, 10, 26), -20)]
_SACRUM = tube([(0, 36, 104, 21), (0, 62, 85, 15), (0, 82, 55, 10), (0, 86, 25, 7), (0, 76, -2, 4)])
_DISC_HEIGHTS_MM = range(122, 480, 36)
_SPINAL_CANAL = tube([(0, 50, 480, 8), (0, 50, 150, 8), (0, 60, 112, 7), (0, 80, 76, 3)])
_MUSCLES: dict[str, Part] = {
    "gluteus maximus": [Ellipsoid((80, 70, -4), (78, 30, 98), -24)],
    "gluteus medius": [Ellipsoid((116, 22, 58), (66, 29, 78), -58)],
    "gluteus minimus": [Ellipsoid((112, -2, 36), (38, 14, 48), -70)],
    "vastus": tube([(134, -6, -62, 24), (116, -4, -170, 48), (100, -5, -480, 40)]),
    "tensor fasciae latae": [Ellipsoid((136, -36, -20), (17, 23, 90))],
    "hamstrings": tube([(72, 44, -70, 14), (82, 52, -200, 32), (85, 45, -480, 24)]),
    "adductors": tube([(50, -28, -42, 23), (58, 4, -130, 44), (66, 10, -480, 26)]),
    "quadratus femoris": [Ellipsoid((92, 30, -38), (38, 16, 28))],
    "obturator internus": [Ellipsoid((48, 6, -16), (13, 44, 38), -10)],
    "piriformis": tube([(28, 66, 48, 12), (75, 46, 22, 13), (122, 26, 2, 8)]),
    "rectus femoris": tube([(112, -32, 10, 9), (108, -44, -100, 23), (98, -45, -480, 16)]),
    "sartorius": tube([(112, -50, 65, 8), (94, -58, -20, 11), (50, -40, -260, 11)]),
    "iliacus": [Ellipsoid((88, 4, 88), (46, 16, 52), -55)],
    "iliopsoas": tube(
        [(36, 20, 300, 11), (45, 8, 150, 20), (70, -20, 62, 20), (82, -39, 4, 18), (96, -4, -60, 11)]
    ),
    "erector spinae": tube([(18, 86, 84, 10), (30, 70, 190, 26), (30, 68, 480, 24)]),
    "rectus abdominis": tube([(13, -60, -2, 9), (20, -72, 60, 13), (26, -90, 200, 13)]),
}
_VESSELS = tube([(9, -10, 480, 9), (9, -10, 165, 8), (40, -8, 95, 7), (56, -46, 15, 7), (64, -52, -70, 6)])
_RECTUM = np.array([(0, 40, -62, 9), (0, 40, -22, 16), (0, 50, 16, 18), (0, 50, 46, 15), (16, 20, 68, 12)])


@dataclass(frozen=True)
class Parts:
    """One patient's parts. `fat_mm` is the usual depth of the fat under the skin."""

    scale: tuple[float, float, float]
    fat_mm: float
    cortex_mm: float
    muscles: list[Part]
    vessels: Part
    gut: list[Part]
    glands: Part
    bladder: Part
    hips: list[Part]
    hip_joints: Part
    femurs: list[Part]
    spine: Part
    discs: Part
    spinal_canal: Part


def draw_parts(rng: np.random.Generator) -> Parts:
    bulk = rng.uniform(0.9, 1.1)
    filling = rng.uniform(0.75, 1.25)
    prostate_mm = rng.uniform(17, 24)
    sizes = np.array([1, 1, 1, rng.uniform(0.85, 1.2)])
    return Parts(
        scale=as_vector(rng.uniform(0.92, 1.05) * rng.uniform(0.97, 1.03, 3)),
        fat_mm=rng.uniform(8, 26),
        cortex_mm=rng.uniform(2.0, 3.0),
        muscles=[
            _scaled(side, bulk * rng.uniform(0.95, 1.05))
            for part in _MUSCLES.values()
            for side in _sides(part)
        ],
        vessels=_both(_VESSELS),
        gut=[
            *(_bowel_loop(rng) for _ in range(26)),
            tube(_RECTUM * sizes + rng.normal(0, 1.5, _RECTUM.shape)),
        ],
        glands=[
            Ellipsoid((0, -2, -22), (prostate_mm * 1.15, prostate_mm * 0.9, prostate_mm)),
            *_both(tube([(6, 18, -2, 6), (26, 24, 12, 7)])),
        ],
        bladder=[Ellipsoid((0, -20, 28 * filling - 4), (40 * filling, 34 * filling**0.5, 30 * filling))],
        hips=_sides([*_PELVIC_RING, *_iliac_wing()]),
        hip_joints=_both(_scaled([_FEMORAL_HEAD], 1.14)),
        femurs=_sides(_FEMUR),
        spine=[*_SACRUM, *_both(_SACRAL_WING), *_vertebrae()],
        discs=[Ellipsoid((0, 23, z), (27, 25, 5.5)) for z in _DISC_HEIGHTS_MM],
        spinal_canal=_SPINAL_CANAL,
    )


def _iliac_wing() -> Part:
    """A plate of spokes from the hip's roof to the crest."""
    stations = np.linspace(0, len(_ILIAC_CREST) - 1, 26)
    crest = np.array([np.interp(stations, range(len(_ILIAC_CREST)), axis) for axis in _ILIAC_CREST.T]).T
    spokes = [solid for point in crest for solid in tube([(80, 8, 36, 11), (*point, 6)])]
    return [*spokes, *tube((*point, 7.5) for point in _ILIAC_CREST)]


def _vertebrae() -> Part:
    column = tube([(0, 24, 125, 22), (0, 22, 480, 20)])
    arches = [Ellipsoid((0, 55, z + 16), (24, 14, 11)) for z in _DISC_HEIGHTS_MM]
    return [*column, *arches, *(Ellipsoid((0, 74, z + 10), (5, 17, 10)) for z in _DISC_HEIGHTS_MM)]


def _bowel_loop(rng: np.random.Generator) -> Part:
    height_mm = 75 + 260 * rng.uniform() ** 1.6
    half_width_mm = np.interp(height_mm, (60, 170), (38, 92))
    walk = np.cumsum(rng.normal(0, (24, 12, 12), (4, 3)), axis=0)
    points = walk + np.array([rng.uniform(-half_width_mm, half_width_mm), rng.uniform(-56, -26), height_mm])
    points = np.clip(points, (-half_width_mm, -60, 60), (half_width_mm, -14, 480))
    radius_mm = rng.uniform(9, 14)
    return tube((*point, radius_mm) for point in points + rng.normal(0, 1, points.shape))


def _sides(part: Part) -> list[Part]:
    return [part, [_mirrored(solid) for solid in part]]


def _both(part: Part) -> Part:
    return [solid for side in _sides(part) for solid in side]


def _mirrored(solid: Solid) -> Solid:
    if isinstance(solid, Capsule):
        return Capsule((-solid.start[0], *solid.start[1:]), (-solid.end[0], *solid.end[1:]))
    return Ellipsoid((-solid.centre_mm[0], *solid.centre_mm[1:]), solid.radii_mm, -solid.yaw_deg)


def _scaled(part: Part, factor: float) -> Part:
    """Thicker or thinner, in the same place."""
    return [
        Capsule((*solid.start[:3], solid.start[3] * factor), (*solid.end[:3], solid.end[3] * factor))
        if isinstance(solid, Capsule)
        else replace(solid, radii_mm=as_vector(np.multiply(solid.radii_mm, factor)))
        for solid in part
    ]
