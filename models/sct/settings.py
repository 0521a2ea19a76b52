"""What an sCT model's card holds under `settings`. Reading it does not import torch."""

from typing import Self

from pydantic import BaseModel, PositiveFloat, PositiveInt, ValidationError

from conversion.errors import InputError
from conversion.terms import Product
from models.card import ModelCard
from models.sct.architectures import Architecture

COVERAGE, COVERAGE_SIGMAS = 0.95, 1.96


class ErrorCalibration(BaseModel, frozen=True, extra="forbid"):
    """The delivered error in HU is gain x (the network's error in HU) ^ power."""

    gain: PositiveFloat = 1.0
    power: PositiveFloat = 1.0


class RangeCalibration(BaseModel, frozen=True, extra="forbid"):
    """How far errors are correlated along a beam, and the factor on the sum that this gives."""

    correlation_mm: PositiveFloat
    scale: PositiveFloat = 1.0


class SctSettings(BaseModel, frozen=True, extra="forbid"):
    """`appearance` bounds the images in scope. `mr_quantiles` are pix2pix's reference histograms.

    `seen_series` are digests of the training and validation series, so that an evaluation can warn of them.
    """

    architecture: Architecture
    widths: tuple[PositiveInt, ...]
    pixel_mm: PositiveFloat
    slice_mm: PositiveFloat
    error: ErrorCalibration = ErrorCalibration()
    range_error: RangeCalibration | None = None
    appearance: dict[str, tuple[float, float]] = {}
    mr_quantiles: tuple[tuple[float, ...], ...] = ()
    dropout_samples: PositiveInt = 50
    seen_series: tuple[str, ...] = ()

    @classmethod
    def from_card(cls, card: ModelCard) -> Self:
        if card.product is not Product.SCT:
            raise InputError(f"The model {card.name} makes {card.product}, not sCT. Choose an sCT model.")
        try:
            return cls.model_validate({**card.settings, "architecture": card.architecture})
        except ValidationError as error:
            raise InputError(f"The card of {card.name} has bad settings. Copy it again: {error}") from error

    def for_card(self) -> dict[str, object]:
        return self.model_dump(mode="json", exclude={"architecture"})
