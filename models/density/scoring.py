"""Scores density maps in the cores of a phantom's inserts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, SupportsFloat

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.special import ndtr

from conversion.calibration.documents import DualEnergyCalibration, Insert
from conversion.calibration.phantom import PhantomScan
from conversion.physics.empirical import empirical_density
from conversion.terms import Quantity
from models.density.inference import DensityPrediction
from models.interval import COVERAGE_SIGMAS

_AIR_BELOW_G_CM3 = 0.1
_LUNG_BELOW_G_CM3 = 0.8
_LEAST_EDGE_HU = 40.0
_EDGE_REACH_MM = 5.0
_EDGE_DEPTH_MM = 15.0

Image = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Maps:
    """Physical values on the CT's grid. Eq. 8 gives no SPR and no uncertainty."""

    density_g_cm3: Image
    spr: Image | None = None
    sigma_g_cm3: Image | None = None

    @classmethod
    def of(cls, prediction: DensityPrediction) -> Self:
        quantities = (Quantity.DENSITY, Quantity.SPR, Quantity.DENSITY_UNCERTAINTY)
        return cls(*(each.physical(prediction.maps[each].voxels) for each in quantities))

    @classmethod
    def of_equation_8(cls, scan: PhantomScan, calibration: DualEnergyCalibration) -> Self:
        return cls(empirical_density(calibration.electron_density(scan.low, scan.high)))


@dataclass(frozen=True, eq=False)
class InsertScore:
    """`edge_ratio` is the map's edge width over the CT's, where the edge is strong enough to measure.

    `profile` is (2, points): millimetres from the centre along a row of the image, and g/cm3.
    """

    phantom: str
    insert: Insert
    densities_g_cm3: Image
    spr_error_percent: float | None
    covered_share: float | None
    edge_ratio: float | None
    profile: NDArray[np.float64]

    @property
    def true_g_cm3(self) -> float:
        return self.insert.material.density_g_cm3

    @property
    def is_air(self) -> bool:
        return self.true_g_cm3 < _AIR_BELOW_G_CM3

    @property
    def is_tissue(self) -> bool:
        """Soft tissue or bone: neither lung nor air."""
        return self.true_g_cm3 >= _LUNG_BELOW_G_CM3

    @property
    def error_percent(self) -> float:
        return mean_percentage_error(self.densities_g_cm3, self.true_g_cm3)


def mean_percentage_error(values: Image, reference: float) -> float:
    """Eq. 9 of Chang et al. (2023)."""
    return 100 * float(np.mean((values - reference) / reference, dtype=float))


def score_inserts(scan: PhantomScan, maps: Maps) -> list[InsertScore]:
    placement, (column_mm, row_mm, slice_mm) = scan.placement, scan.high.grid.spacing_mm
    middle = len(placement.slices) // 2
    near = placement.slices[abs(placement.slices - placement.slices[middle]) * slice_mm <= _EDGE_DEPTH_MM]
    ct_hu = (scan.low.voxels[near].mean(axis=0) + scan.high.voxels[near].mean(axis=0)) / 2
    density = maps.density_g_cm3[near].mean(axis=0)
    rows, columns = np.indices(ct_hu.shape)
    scores = []
    for number, insert in enumerate(placement.inserts):
        core, centre_mm = placement.core(number), placement.centres_mm[middle, number]
        offsets_mm = columns * column_mm + 1j * rows * row_mm - centre_mm
        rim = abs(abs(offsets_mm) - insert.radius_mm) < _EDGE_REACH_MM
        step_hu, ct_width_mm = _edge(offsets_mm[rim], ct_hu[rim], insert.radius_mm)
        _, width_mm = _edge(offsets_mm[rim], 1000 * density[rim], insert.radius_mm)
        line = (rows == round(centre_mm.imag / row_mm)) & (abs(offsets_mm) < 1.6 * insert.radius_mm)
        errors = abs(maps.density_g_cm3[core] - insert.material.density_g_cm3)
        scores.append(
            InsertScore(
                phantom=scan.label,
                insert=insert,
                densities_g_cm3=maps.density_g_cm3[core],
                spr_error_percent=None
                if maps.spr is None
                else mean_percentage_error(maps.spr[core], insert.spr),
                covered_share=None
                if maps.sigma_g_cm3 is None
                else float(np.mean(errors <= COVERAGE_SIGMAS * maps.sigma_g_cm3[core])),
                edge_ratio=width_mm / ct_width_mm if abs(step_hu) >= _LEAST_EDGE_HU else None,
                profile=np.stack([offsets_mm[line].real, maps.density_g_cm3[placement.slices[middle]][line]]),
            )
        )
    return scores


def _edge(
    offsets_mm: NDArray[np.complex128], values: NDArray[np.float64], radius_mm: float
) -> tuple[float, float]:
    """The height and the 10-90% width of the blurred disc that fits the values best."""

    def residuals(figures: NDArray[np.float64]) -> NDArray[np.float64]:
        outside, step, x_mm, y_mm, edge_mm, sigma_mm = figures
        return np.asarray(
            outside + step * ndtr((edge_mm - abs(offsets_mm - x_mm - 1j * y_mm)) / sigma_mm) - values
        )

    inside = abs(offsets_mm) < radius_mm
    start = (values[~inside].mean(), values[inside].mean() - values[~inside].mean(), 0, 0, radius_mm, 1)
    _, step, *_, sigma_mm = least_squares(residuals, start, method="lm", max_nfev=300).x
    return float(step), float(2.563 * abs(sigma_mm))


def summarise_scores(scores: Sequence[InsertScore]) -> dict[str, float]:
    """Lung and air count only in their own figures. A figure that nothing measures is left out."""
    tissues = [score for score in scores if score.is_tissue]
    lungs = [score for score in scores if not score.is_tissue and not score.is_air]
    squares = [np.mean((score.densities_g_cm3 / score.true_g_cm3 - 1) ** 2) for score in tissues]
    errors = [abs(score.error_percent) for score in tissues]
    edges = [score.edge_ratio for score in tissues if score.edge_ratio is not None]
    figures: dict[str, tuple[Callable[[list[float]], SupportsFloat], list[float]]] = {
        "mean absolute density error %": (np.mean, errors),
        "worst insert %": (np.max, errors),
        "RMS error per voxel %": (lambda values: 100 * np.sqrt(np.mean(values)), squares),
        "worst lung error g/cm3": (
            np.max,
            [abs(each.densities_g_cm3.mean() - each.true_g_cm3) for each in lungs],
        ),
        "densest air g/cm3": (np.max, [each.densities_g_cm3.mean() for each in scores if each.is_air]),
        "mean absolute SPR error %": (
            np.mean,
            [abs(e.spr_error_percent) for e in tissues if e.spr_error_percent is not None],
        ),
        "mean edge width / CT's": (np.mean, edges),
        "widest edge / CT's": (np.max, edges),
        "95% interval covers %": (
            np.mean,
            [100 * e.covered_share for e in tissues if e.covered_share is not None],
        ),
    }
    return {name: round(float(combine(values)), 4) for name, (combine, values) in figures.items() if values}
