"""Tolerant access to undecoded attributes.

pydicom's checked conversion is slow, and warns about values that scanners send every day.
"""

import math
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache

from pydicom.charset import decode_bytes
from pydicom.datadict import dictionary_VR, keyword_dict
from pydicom.valuerep import TEXT_VR_DELIMS

from conversion.dicom.elements import Element, read_items

_ABSENT: Element = (b"", b"", "<")
_STRUCT_CODES = {b"US": "H", b"SS": "h", b"US or SS": "H", b"UL": "L", b"SL": "l", b"FL": "f", b"FD": "d"}


@dataclass(frozen=True, slots=True)
class Tags:
    """Attributes by keyword or tag. An absent, empty or unreadable one gives "", () or None."""

    elements: Mapping[int, Element]
    encodings: list[str]

    def overlaid(self, layers: Iterable["Tags"]) -> "Tags":
        """These attributes and the layers'. A later layer wins wherever it has a value."""
        stated = {tag: element for layer in layers for tag, element in layer.elements.items() if element[0]}
        return Tags({**self.elements, **stated}, self.encodings)

    def __contains__(self, name: str | int) -> bool:
        return bool(self._find(name)[0])

    def text(self, *names: str | int) -> str:
        """The first of these attributes that has a value."""
        for name in names:
            if value := self._find(name)[0].strip(b" \0"):
                return decode_bytes(value, self.encodings, TEXT_VR_DELIMS)
        return ""

    def codes(self, *names: str | int) -> tuple[str, ...]:
        text = self.text(*names)
        return tuple(code.strip().upper() for code in text.split("\\")) if text else ()

    def numbers(self, name: str) -> tuple[float, ...]:
        value, vr, order = self._find(name)
        if not value:
            return ()
        try:
            if code := _STRUCT_CODES.get(standard_vr(name) if vr in (b"", b"UN") else vr):
                values = tuple(number for (number,) in struct.iter_unpack(order + code, value))
            else:
                values = tuple(map(float, value.rstrip(b"\0").split(b"\\")))
        except (ValueError, struct.error):
            return ()
        return values if all(map(math.isfinite, values)) else ()

    def number(self, *names: str) -> float | None:
        for name in names:
            if values := self.numbers(name):
                return values[0]
        return None

    def integer(self, *names: str) -> int | None:
        value = self.number(*names)
        return None if value is None else int(value)

    def items(self, name: str | int) -> list["Tags"]:
        """The items of a sequence."""
        return [Tags(elements, self.encodings) for elements in read_items(self._find(name))]

    def private(self, group: int, creator: str, offset: int) -> int | None:
        """The tag of a vendor's attribute, whichever block its creator was given."""
        for block in range(0x10, 0x20):
            if self.elements.get(tag := group << 16 | block) and self.text(tag) == creator:
                return group << 16 | block << 8 | offset
        return None

    def _find(self, name: str | int) -> Element:
        return self.elements.get(keyword_dict[name] if isinstance(name, str) else name, _ABSENT)


@cache
def standard_vr(keyword: str) -> bytes:
    return dictionary_VR(keyword).encode()
