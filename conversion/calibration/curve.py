"""The single-energy curves, by the stoichiometric method.

The inserts fix Eq. 4's k, which predict the CT numbers of the reference tissues. A line is fitted to each
group of tissues (lung and soft tissue, fat, bone) and the lines are joined end to end.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from conversion.calibration.documents import CurvePoint, CurveReading, HuCurve, named_by_content
from conversion.errors import InputError
from conversion.physics.material import AIR, WATER, Material
from conversion.physics.stoichiometric import StoichiometricModel
from conversion.physics.tissues import BONES, FATTY_TISSUES, LUNG, SOFT_TISSUES
from conversion.terms import AIR_HU, DENSEST_HU

LEAST_INSERTS = 5
_JOIN_HU = 30.0
_WORST_FIT_HU = 60.0


class Sample(NamedTuple):
    """An insert and the CT number that it gave."""

    material: Material
    spr: float
    hu: float


def fit_curve(samples: Sequence[Sample], *, source: str, stem: str) -> HuCurve:
    """`source` says what was scanned, and `stem` starts the curve's name."""
    if len(samples) < LEAST_INSERTS or sum(sample.material.is_bone for sample in samples) < 2:
        raise InputError(
            f"{source} has {len(samples)} inserts with a CT number. "
            f"A curve needs at least {LEAST_INSERTS}, two of them bone: add the missing ones."
        )
    k = _fit_k(samples)
    worst = max(samples, key=lambda sample: abs(k.ct_number(sample.material) - sample.hu))
    if abs(k.ct_number(worst.material) - worst.hu) > _WORST_FIT_HU:
        raise InputError(
            f"In {source}, {worst.material.name!r} reads {worst.hu:.0f} HU where the fit gives "
            f"{k.ct_number(worst.material):.0f} HU. Check the CT numbers, densities and compositions."
        )
    curve = HuCurve(name="unnamed", source=source, points=curve_points(k.ct_number), k=k)
    readings = []
    for index, sample in enumerate(samples):
        others_k = _fit_k([*samples[:index], *samples[index + 1 :]])
        others_curve = HuCurve(name="unnamed", source=source, points=curve_points(others_k.ct_number))
        readings.append(
            CurveReading(
                **sample._asdict(),
                error_percent=round(100 * (float(curve.spr(sample.hu)) - sample.spr), 2),
                left_out_error_percent=round(100 * (float(others_curve.spr(sample.hu)) - sample.spr), 2),
                left_out_error_hu=round(others_k.ct_number(sample.material) - sample.hu, 1),
            )
        )
    return named_by_content(curve.model_copy(update={"readings": tuple(readings)}), stem)


def _fit_k(samples: Sequence[Sample]) -> StoichiometricModel:
    return StoichiometricModel.fit([sample.material for sample in samples], [sample.hu for sample in samples])


def curve_points(ct_number: Callable[[Material], float]) -> tuple[CurvePoint, ...]:
    """The curve of a scanner that gives materials these CT numbers."""

    def table(materials: Sequence[Material]) -> NDArray[np.float64]:
        return np.array([(ct_number(each), each.spr, each.density_g_cm3) for each in materials])

    def line(rows: NDArray[np.float64], *ends_hu: float) -> list[tuple[float, ...]]:
        slopes, intercepts = np.polyfit(rows[:, 0], rows[:, 1:], 1)
        return [(hu, *(intercepts + slopes * hu)) for hu in ends_hu]

    fat, soft, bone = table(FATTY_TISSUES), table(SOFT_TISSUES), table(BONES)
    watery = table([AIR, LUNG, *SOFT_TISSUES])
    # Water is a point of the curve, so that a water phantom gives the true range. Fat's line stops just
    # under water's SPR, since a planning system needs a curve that never falls.
    last_fat_hu = float(np.polyval(np.polyfit(fat[:, 1], fat[:, 0], 1), 0.997))
    rows = [
        (AIR_HU, AIR.spr, AIR.density_g_cm3),
        *line(watery, fat[:, 0].min() - 3 * _JOIN_HU),
        *line(fat, fat[:, 0].min() - _JOIN_HU, min(last_fat_hu, -_JOIN_HU / 2)),
        (0.0, WATER.spr, WATER.density_g_cm3),
        *line(soft, _JOIN_HU, np.quantile(soft[:, 0], 0.97)),
        *line(bone, soft[:, 0].max() + 3 * _JOIN_HU, DENSEST_HU),
    ]
    return tuple(
        CurvePoint(hu=round(hu), spr=round(spr, 4), density_g_cm3=round(density, 4))
        for hu, spr, density in rows
    )
