"""What a model is, what it learnt from, and where it may be used."""

from typing import Any, Literal

from pydantic import BaseModel

from conversion.errors import InputError
from conversion.names import ShortName
from conversion.terms import Product, Role


class Scope(BaseModel, frozen=True, extra="forbid"):
    """The input that a model was made for. An empty or None entry sets no bound.

    `sequence` and `anatomy` are for people to read. Pairs of numbers are the least and the most allowed.
    """

    sequence: str = ""
    echo_time_ms: tuple[float, float] | None = None
    repetition_time_ms: tuple[float, float] | None = None
    anatomy: str = ""
    body_parts: tuple[str, ...] = ()
    field_strengths_t: tuple[float, ...] = ()
    pixel_spacing_mm: tuple[float, float] | None = None
    slice_spacing_mm: tuple[float, float] | None = None


class ModelCard(BaseModel, frozen=True, extra="forbid"):
    """`roles` are the inputs, in channel order. `settings` belong to the architecture and preprocessing."""

    format_version: Literal[1] = 1
    name: ShortName
    product: Product
    architecture: str
    roles: tuple[Role, ...]
    trained_on: str
    simulated: bool
    scope: Scope = Scope()
    imitated_ct: str = ""
    imitated_kvp: float | None = None
    hu_curve: str = ""
    settings: dict[str, Any] = {}
    figures: dict[str, float] = {}
    weights_sha256: str = ""

    def require_product(self, product: Product) -> None:
        if self.product is not product:
            raise InputError(
                f"The model {self.name!r} makes {self.product}, not {product}. See `rhonode model list`."
            )
