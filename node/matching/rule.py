"""What a rule says."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from conversion.terms import Product
from node.validation import Name

Names = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    AfterValidator(lambda names: tuple(dict.fromkeys(names))),
]


class Rule(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """The model's card says which roles are required.

    `sender`, `scanner`, `body_part` and `description` apply to the acquisition that the product lies in:
    the CT for density, the MR for an sCT. `partner_description` applies to the other side.
    """

    format_version: Literal[1] = 1
    name: Name
    enabled: bool = True
    product: Product
    model: str
    send_to: Names = Field(min_length=1)
    with_ct: bool = False
    scanner_maps: bool = False
    calibration: str = ""
    priority: int = Field(0, ge=-1000, le=1000)

    sender: Names = ()
    scanner: Names = ()
    body_part: Names = ()
    description: Names = ()
    partner_description: Names = ()

    window_days: float = Field(30, ge=0, le=36500)
    min_extent_mm: float = Field(30, ge=0)
    wait_hours: float = Field(72, ge=0, le=87600)
    fallback_model: str = ""
    fetch_from: str = ""


def fits(patterns: tuple[str, ...], *values: str) -> bool:
    """Whether any pattern matches any value whole, ignoring case. Only * and ? are special."""
    return not patterns or any(
        fnmatchcase(value.casefold(), pattern.casefold().replace("[", "[[]"))
        for pattern in patterns
        for value in values
    )
