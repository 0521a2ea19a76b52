"""The calibrations that a site stores and approves. Equal input gives an equal document."""

import re
from datetime import datetime
from hashlib import sha256
from importlib.resources import files
from typing import Annotated, Literal, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, Field, TypeAdapter, model_validator

from conversion.calibration.protocol import Protocol
from conversion.calibration.spectral import SpectralMaps, SpectralModel
from conversion.dicom.series import SeriesInfo
from conversion.names import NAME_PATTERN, ShortName
from conversion.physics.material import Material
from conversion.physics.stoichiometric import StoichiometricModel
from conversion.volume import Volume

REFERENCE_CURVE = "reference-120kvp"


class _Record(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A part of a stored document."""


class Insert(_Record, frozen=True):
    """One row of a phantom's table. The centre is in the table's own frame."""

    material: Material
    x_mm: float
    y_mm: float
    radius_mm: float = Field(gt=0)
    spr: float


class Reading(_Record, frozen=True):
    """The mean CT numbers in the core of an insert, and the water path that hardened the beams there."""

    insert: Insert
    low_hu: float
    high_hu: float
    path_mm: float

    def maps(self, spectral: SpectralModel) -> SpectralMaps:
        return spectral.decompose(self.low_hu, self.high_hu, self.path_mm)

    def electron_density_error(self, spectral: SpectralModel) -> float:
        """Measured minus known, in percent of water's."""
        measured = self.maps(spectral).electron_density
        return round(100 * (float(measured) - self.insert.material.electron_density), 2)


class FittedReading(Reading, frozen=True):
    """Errors are measured minus known electron density, in percent of water's."""

    error_percent: float
    left_out_error_percent: float


class CalibrationScan(_Record, frozen=True):
    diameter_mm: float
    slice_count: int
    acquired_at: datetime | None
    scanner_software: str
    readings: tuple[FittedReading, ...]


class DualEnergyCalibration(_Record, frozen=True):
    """What one dual-energy protocol of one scanner makes of known materials. `k` is Eq. 4's, at 80 keV."""

    format_version: Literal[1] = 1
    kind: Literal["dual-energy"] = "dual-energy"
    name: ShortName
    protocol: Protocol
    spectral: SpectralModel
    k: StoichiometricModel
    scans: tuple[CalibrationScan, ...]

    def mismatch(self, low: SeriesInfo, high: SeriesInfo) -> str | None:
        """Why this calibration does not serve that pair, or None if it does."""
        differences = self.protocol.differences(Protocol.of(low, high))
        return (
            f"Calibration {self.name} is for another protocol: {'; '.join(differences)}."
            if differences
            else None
        )

    def electron_density(self, low: Volume, high: Volume) -> NDArray[np.float32]:
        """Relative to water, not denoised. Any run of whole slices will do."""
        return self.spectral.maps(low, high).electron_density


class CurvePoint(_Record, frozen=True):
    hu: float
    spr: float
    density_g_cm3: float


class CurveReading(_Record, frozen=True):
    """Errors are the curve's SPR at the measured CT number minus the insert's, in percent of water's."""

    material: Material
    spr: float
    hu: float
    error_percent: float
    left_out_error_percent: float
    left_out_error_hu: float


class HuCurve(_Record, frozen=True):
    """Single-energy CT number to SPR and density: straight between its points, level beyond them."""

    format_version: Literal[1] = 1
    kind: Literal["hu-curve"] = "hu-curve"
    name: ShortName
    source: str
    points: tuple[CurvePoint, ...] = Field(min_length=2)
    k: StoichiometricModel | None = None
    readings: tuple[CurveReading, ...] = ()

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if np.any(np.diff([point.hu for point in self.points]) <= 0):
            raise ValueError("the CT numbers of a curve must rise")
        return self

    def spr(self, hu: ArrayLike) -> NDArray[np.float32]:
        return self._look_up(hu, [point.spr for point in self.points])

    def density(self, hu: ArrayLike) -> NDArray[np.float32]:
        return self._look_up(hu, [point.density_g_cm3 for point in self.points])

    def _look_up(self, hu: ArrayLike, values: list[float]) -> NDArray[np.float32]:
        numbers, knots = np.asarray(hu), [point.hu for point in self.points]
        if numbers.dtype == np.int16:
            # A table of every int16, in the order of their bits, is far quicker on a whole CT.
            table = np.interp(np.arange(2**16, dtype=np.uint16).view(np.int16), knots, values)
            return np.asarray(table.astype(np.float32)[numbers.view(np.uint16)])
        return np.asarray(np.interp(numbers, knots, values), dtype=np.float32)


Calibration = Annotated[DualEnergyCalibration | HuCurve, Field(discriminator="kind")]
CALIBRATION_ADAPTER: TypeAdapter[Calibration] = TypeAdapter(Calibration)

_Document = TypeVar("_Document", DualEnergyCalibration, HuCurve)


def named_by_content(calibration: _Document, stem: str) -> _Document:
    """The same measurements always get the same name, and other measurements another."""
    digest = sha256(calibration.model_dump_json(exclude={"name"}).encode()).hexdigest()
    words = [*re.findall("[a-z0-9]+", stem.lower()), digest[:6]]
    while not re.fullmatch(NAME_PATTERN, name := "-".join(words)):
        del words[0]
    return calibration.model_copy(update={"name": name})


def shipped_curves() -> dict[str, HuCurve]:
    """The curves that come with rhonode, by name. They are used only where they are named."""
    text = files("conversion.calibration").joinpath(f"{REFERENCE_CURVE}.json").read_text(encoding="utf-8")
    return {REFERENCE_CURVE: HuCurve.model_validate_json(text)}
