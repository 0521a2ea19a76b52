"""Gives a stack its role, from a list of patterns that a site can edit."""

import re
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, Field, ValidationError, field_validator

from conversion.dicom.series import SeriesInfo
from conversion.errors import InputError
from conversion.terms import Role
from conversion.toml_files import read_toml

DEFAULT_PATTERNS_FILE = Path(__file__).with_name("patterns.toml")
_WORD_FIELDS = (
    "name",
    "image_type",
    "sequence",
    "scan_options",
    "filter",
    "kernel",
    "value_label",
    "manufacturer",
    "model",
    "plane",
)
_RANGE_FIELDS = ("kvp", "energy_kev", "echo_time_ms", "repetition_time_ms", "inversion_time_ms")

Words = re.Pattern[str] | None
Range = tuple[float, float] | None


class Pattern(BaseModel, frozen=True, extra="forbid"):
    """Conditions that must all hold, and the role that follows. `patterns.toml` explains each field."""

    role: Role | Literal["none"]
    reason: str
    modality: Literal["CT", "MR"] | None = None
    name: Words = None
    image_type: Words = None
    sequence: Words = None
    scan_options: Words = None
    filter: Words = None
    kernel: Words = None
    value_label: Words = None
    manufacturer: Words = None
    model: Words = None
    plane: Words = None
    kvp: Range = None
    energy_kev: Range = None
    echo_time_ms: Range = None
    repetition_time_ms: Range = None
    inversion_time_ms: Range = None

    @field_validator(*_WORD_FIELDS)
    @classmethod
    def _ignore_case(cls, words: Words) -> Words:
        return None if words is None else re.compile(words.pattern, re.IGNORECASE)

    @field_validator(*_RANGE_FIELDS)
    @classmethod
    def _in_order(cls, bounds: Range) -> Range:
        if bounds and bounds[0] > bounds[1]:
            raise ValueError("the least value must come first")
        return bounds

    def evidence(self, info: SeriesInfo, texts: dict[str, str]) -> list[str] | None:
        """The values that meet the conditions, or None if one of them is not met."""
        modality = self.modality if self.role == "none" else "MR" if self.role.is_mr else "CT"
        if modality not in (None, info.modality):
            return None
        found = []
        for field in _WORD_FIELDS:
            if words := getattr(self, field):
                if not (match := words.search(texts[field])):
                    return None
                found.append(f"{field} has {match[0].strip()!r}")
        for field in _RANGE_FIELDS:
            if bounds := getattr(self, field):
                value = getattr(info, field)
                if value is None or not bounds[0] <= value <= bounds[1]:
                    return None
                found.append(f"{field} is {value:g}")
        return found


class RolePatterns(BaseModel, frozen=True, extra="forbid"):
    format_version: Literal[1]
    patterns: tuple[Pattern, ...] = Field(alias="pattern")

    def role_of(self, info: SeriesInfo, *, normal: ArrayLike = (0, 0, 1)) -> tuple[Role | None, str]:
        """The role that the first matching pattern gives, and why. `normal` is that of the slices."""
        if info.own_output:
            return None, "it is rhonode's own output"
        texts = {
            "name": info.description or info.protocol,
            "image_type": " ".join(info.image_type),
            "sequence": " ".join((info.sequence_name, *info.scanning_sequence)),
            "scan_options": " ".join(info.scan_options),
            "filter": info.filter_type,
            "kernel": info.kernel,
            "value_label": info.value_label,
            "manufacturer": info.scanner.manufacturer,
            "model": info.scanner.model,
            "plane": ("sagittal", "coronal", "axial")[np.abs(normal).argmax()],
        }
        words = {field: re.sub(r"[\W_]+", " ", text).strip() for field, text in texts.items()}
        for pattern in self.patterns:
            if (found := pattern.evidence(info, words)) is not None:
                reason = f"{pattern.reason} ({', '.join(found)})" if found else pattern.reason
                return None if pattern.role == "none" else pattern.role, reason
        return None, "no pattern matches it"


def site_patterns(home_folder: Path) -> RolePatterns:
    """The patterns in a node's home folder, or the shipped ones if it has none."""
    path = home_folder.expanduser() / DEFAULT_PATTERNS_FILE.name
    return load_patterns(path if path.exists() else DEFAULT_PATTERNS_FILE)


def load_patterns(path: Path = DEFAULT_PATTERNS_FILE) -> RolePatterns:
    try:
        return RolePatterns.model_validate(read_toml(path))
    except ValidationError as error:
        fault = error.errors()[0]
        place = " ".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"][:3])
        found = "" if fault["type"] == "missing" else f", found {fault['input']!r}"
        raise InputError(f"{path}, {place}: {fault['msg']}{found}. Correct the file.") from error
