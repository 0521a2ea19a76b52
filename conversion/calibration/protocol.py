"""The scanner and settings that a dual-energy calibration is bound to."""

from typing import Self

from pydantic import BaseModel

from conversion.dicom.series import SeriesInfo


class BeamProtocol(BaseModel, frozen=True, extra="forbid"):
    """What made one image of the pair. Empty text and None mean an absent tag, which matches only itself."""

    manufacturer: str = ""
    model: str = ""
    station: str = ""
    serial_number: str = ""
    kvp: float | None = None
    filter_type: str = ""
    kernel: str = ""

    @classmethod
    def of(cls, info: SeriesInfo) -> Self:
        scanner = info.scanner.model_dump(exclude={"software"})
        return cls(**scanner, kvp=info.kvp, filter_type=info.filter_type, kernel=info.kernel)


class Protocol(BaseModel, frozen=True, extra="forbid"):
    low: BeamProtocol
    high: BeamProtocol

    @classmethod
    def of(cls, low: SeriesInfo, high: SeriesInfo) -> Self:
        return cls(low=BeamProtocol.of(low), high=BeamProtocol.of(high))

    def differences(self, other: "Protocol") -> list[str]:
        """Each way in which `other` departs from this protocol, in words."""
        low, high = _differences(self.low, other.low), _differences(self.high, other.high)
        return [
            *(f"the {text}" if text in high else f"the low image's {text}" for text in low),
            *(f"the high image's {text}" for text in high if text not in low),
        ]

    def __str__(self) -> str:
        scanner = " ".join(filter(None, (self.low.manufacturer, self.low.model, self.low.station)))
        beams = (
            f"{name} {_shown(beam.kvp)} kVp, filter {_shown(beam.filter_type)}, kernel {_shown(beam.kernel)}"
            for name, beam in (("low", self.low), ("high", self.high))
        )
        return "; ".join((scanner or "unnamed scanner", *beams))


def _differences(expected: BeamProtocol, found: BeamProtocol) -> list[str]:
    return [
        f"{field.replace('_', ' ').replace('kvp', 'kVp')} is {_shown(value)}, not {_shown(wanted)}"
        for (field, wanted), (_, value) in zip(expected, found, strict=True)
        if value != wanted
    ]


def _shown(value: str | float | None) -> str:
    if not value:
        return "absent"
    return repr(value) if isinstance(value, str) else f"{value:g}"
