"""What an sCT model's card holds under `settings`. Reading it does not import torch."""

from typing import Self

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt, ValidationError

from conversion.errors import InputError
from conversion.terms import Product
from models.card import ModelCard
from models.sct.architectures import Architecture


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
    `unlearnt_series` are those of them that have only ever validated, and so may validate a fine-tuning.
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
    # The repr names an unfinished run, and the first model's hash already covers these.
    unlearnt_series: tuple[str, ...] = Field((), repr=False)

    @classmethod
    def from_card(cls, card: ModelCard) -> Self:
        card.require_product(Product.SCT)
        try:
            return cls.model_validate({**card.settings, "architecture": card.architecture})
        except ValidationError as error:
            raise InputError(f"The card of {card.name} has bad settings. Copy it again: {error}") from error

    @property
    def learnt_series(self) -> set[str]:
        return set(self.seen_series) - set(self.unlearnt_series)

    def for_card(self) -> dict[str, object]:
        return self.model_dump(mode="json", exclude={"architecture"})
