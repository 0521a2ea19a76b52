"""What a map's stored values mean, in the standard's codes, and how to display them."""

from dataclasses import dataclass

from highdicom.pm import RealWorldValueMapping
from highdicom.sr import CodedConcept

from conversion.export.identity import MAP_IDENTITIES, PRIVATE_SCHEME
from conversion.terms import Quantity

_UNITS = {
    "g/cm3": CodedConcept("g/cm3", "UCUM", "g/cm3"),
    "HU": CodedConcept("[hnsf'U]", "UCUM", "Hounsfield unit"),
    "": CodedConcept("1", "UCUM", "no units"),
}
_STANDARD_DEVIATION = CodedConcept("386136009", "SCT", "Standard Deviation")


@dataclass(frozen=True)
class Meaning:
    """`air` and the display `window` (centre, width) are in stored values."""

    concept: CodedConcept
    air: int
    window: tuple[int, int]
    for_planning: bool = True


MEANINGS = {
    Quantity.DENSITY: Meaning(CodedConcept("112118", "DCM", "Density"), -999, (40, 400)),
    Quantity.SPR: Meaning(CodedConcept("130086", "DCM", "Stopping Power Ratio"), -999, (40, 400)),
    Quantity.SCT: Meaning(CodedConcept("112031", "DCM", "Attenuation Coefficient"), -1000, (40, 400)),
    Quantity.DENSITY_UNCERTAINTY: Meaning(_STANDARD_DEVIATION, 0, (30, 60), for_planning=False),
    Quantity.SCT_UNCERTAINTY: Meaning(_STANDARD_DEVIATION, 0, (200, 400), for_planning=False),
    Quantity.CT_ONLY: Meaning(
        CodedConcept("CT_ONLY", PRIVATE_SCHEME, "From CT alone"), 0, (1, 2), for_planning=False
    ),
}


def scale_sentence(quantity: Quantity) -> str:
    unit = f" in {quantity.unit}" if quantity.unit else ""
    return (
        f"{MAP_IDENTITIES[quantity].title}{unit} = pixel value x {quantity.slope:g} + {quantity.intercept:g}"
    )


def value_mapping(quantity: Quantity, *, offset: int) -> RealWorldValueMapping:
    """From unsigned pixels, which hold the stored values plus `offset`, to the physical value."""
    return RealWorldValueMapping(
        lut_label=MAP_IDENTITIES[quantity].device,
        lut_explanation=MAP_IDENTITIES[quantity].title,
        unit=_UNITS[quantity.unit],
        value_range=(0, 65535),
        slope=quantity.slope,
        intercept=quantity.intercept - offset * quantity.slope,
        quantity_definition=MEANINGS[quantity].concept,
    )
