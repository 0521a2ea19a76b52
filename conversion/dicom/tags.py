"""Tolerant access to undecoded attributes.

pydicom finds the elements. Their values are decoded here, because its checked conversion costs more
than the parsing does, and warns about values that scanners send every day.
"""

import math
import struct
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import cast

from pydicom.charset import decode_bytes
from pydicom.datadict import dictionary_VR, keyword_dict
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.dataset import Dataset
from pydicom.valuerep import TEXT_VR_DELIMS
from pydicom.values import convert_SQ

Element = DataElement | RawDataElement
_STRUCT_CODES = {"US": "H", "SS": "h", "US or SS": "H", "UL": "L", "SL": "l", "FL": "f", "FD": "d"}
_standard_vr = cache(dictionary_VR)


@dataclass(frozen=True, slots=True)
class Tags:
    """Attributes by keyword or tag. An absent, empty or unreadable one gives "", () or None."""

    elements: Mapping[int, Element]
    encodings: list[str]

    @classmethod
    def of(cls, dataset: Dataset, encodings: list[str]) -> "Tags":
        return cls({int(tag): element for tag, element in dataset.items()}, encodings)

    def overlaid(self, layers: Iterable["Tags"]) -> "Tags":
        """These attributes and the layers'. A later layer wins wherever it has a value."""
        stated = {
            tag: element for layer in layers for tag, element in layer.elements.items() if element.value
        }
        return Tags({**self.elements, **stated}, self.encodings)

    def __contains__(self, name: str | int) -> bool:
        element = self._find(name)
        return element is not None and bool(element.value)

    def text(self, *names: str | int) -> str:
        """The first of these attributes that has a value."""
        for name in names:
            element = self._find(name)
            if (
                element is not None
                and isinstance(element.value, bytes)
                and (value := element.value.strip(b" \0"))
            ):
                return decode_bytes(value, self.encodings, TEXT_VR_DELIMS)
        return ""

    def codes(self, *names: str | int) -> tuple[str, ...]:
        text = self.text(*names)
        return tuple(code.strip().upper() for code in text.split("\\")) if text else ()

    def numbers(self, name: str) -> tuple[float, ...]:
        element = self._find(name)
        if not isinstance(element, RawDataElement) or not element.value:
            return ()
        stated_vr = element.VR if element.VR not in (None, "UN") else _standard_vr(keyword_dict[name])
        try:
            if code := _STRUCT_CODES.get(str(stated_vr)):
                layout = ("<" if element.is_little_endian else ">") + code
                values = tuple(value for (value,) in struct.iter_unpack(layout, element.value))
            else:
                values = tuple(map(float, element.value.rstrip(b"\0").split(b"\\")))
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

    def items(self, name: str | int) -> Iterator["Tags"]:
        """The items of a sequence."""
        element = self._find(name)
        if element is None or not element.value:
            return
        datasets: Iterable[Dataset]
        if isinstance(element, RawDataElement):
            # A sequence that has passed through a system which does not know it is UN, in implicit VR.
            implicit = element.is_implicit_VR or element.VR == "UN"
            datasets = convert_SQ(element.value, implicit, element.is_little_endian)
        else:
            datasets = cast(Iterable[Dataset], element.value)
        for dataset in datasets:
            yield Tags.of(dataset, self.encodings)

    def private(self, group: int, creator: str, offset: int) -> int | None:
        """The tag of a vendor's attribute, whichever block its creator was given."""
        for block in range(0x10, 0x20):
            if group << 16 | block in self.elements and self.text(group << 16 | block) == creator:
                return group << 16 | block << 8 | offset
        return None

    def _find(self, name: str | int) -> Element | None:
        return self.elements.get(keyword_dict[name] if isinstance(name, str) else name)
