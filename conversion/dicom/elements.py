"""Finds the elements of an encoded data set (PS3.5 7), and leaves their values and sequences as bytes.

Every slice passes through here as it arrives. pydicom's reader makes several objects of each element, and
a data set of each nested item, which takes longer than putting the slice on disk.
"""

import mmap
from collections.abc import Iterator
from struct import Struct
from typing import Literal

from pydicom.valuerep import EXPLICIT_VR_LENGTH_32

Content = bytes | mmap.mmap
ByteOrder = Literal["<", ">"]
Element = tuple[bytes, bytes, ByteOrder]
"""The value, its VR (empty where that is implicit) and its byte order."""

UNDEFINED_LENGTH = 0xFFFFFFFF
_DELIMITERS = 0xFFFE0000
_ITEM, _END_OF_SEQUENCE = 0xFFFEE000, 0xFFFEE0DD
_LETTERS = range(ord("A"), ord("Z") + 1)
_LONG_VRS = frozenset(vr.encode() for vr in EXPLICIT_VR_LENGTH_32)
_SHORT_VRS = frozenset(bytes((first, second)) for first in _LETTERS for second in _LETTERS) - _LONG_VRS
_EXPLICIT = {order: Struct(f"{order}HH2sH").unpack_from for order in "<>"}
_IMPLICIT = {order: Struct(f"{order}HHL").unpack_from for order in "<>"}


def is_explicit(content: Content, offset: int) -> bool:
    """Some writers name one syntax and use the other, so the first element decides."""
    vr = content[offset + 4 : offset + 6]
    return vr in _SHORT_VRS or vr in _LONG_VRS


def read_elements(
    content: Content, offset: int, order: ByteOrder, *, explicit: bool, stop_tag: int = _DELIMITERS
) -> tuple[dict[int, Element], int]:
    """The elements from `offset` up to `stop_tag` or the end, and the offset at which they stop."""
    elements = {}
    unpack_explicit, unpack_implicit, last_offset = _EXPLICIT[order], _IMPLICIT[order], len(content) - 8
    while offset <= last_offset:
        group, number, vr, length = unpack_explicit(content, offset)
        if (tag := group << 16 | number) >= stop_tag:
            break
        if explicit and vr in _SHORT_VRS:
            start = offset + 8
        elif explicit and vr in _LONG_VRS:
            start, length = offset + 12, unpack_implicit(content, offset + 4)[2]
        else:
            start, length, vr = offset + 8, unpack_implicit(content, offset)[2], b""
        if length == UNDEFINED_LENGTH:
            end = _end_of_items(content, start, vr, order)
            offset = end + 8
        else:
            offset = end = start + length
        elements[tag] = content[start:end], vr, order
    return elements, offset


def read_items(sequence: Element) -> Iterator[dict[int, Element]]:
    value, vr, order = sequence
    for start, end in _item_bounds(value, 0, vr, order):
        yield _item_elements(value[start:end], 0, vr, order)[0]


def _end_of_items(content: Content, offset: int, vr: bytes, order: ByteOrder) -> int:
    """The offset of the delimiter that ends a value of undefined length."""
    offset = max((end for _, end in _item_bounds(content, offset, vr, order)), default=offset)
    if offset + 8 > len(content):
        raise EOFError("a sequence is cut short")
    return offset


def _item_bounds(content: Content, offset: int, vr: bytes, order: ByteOrder) -> Iterator[tuple[int, int]]:
    while offset < len(content):
        group, number, length = _IMPLICIT[order](content, offset)
        if (tag := group << 16 | number) == _END_OF_SEQUENCE:
            return
        if tag != _ITEM:
            raise ValueError(f"a sequence holds ({group:04X},{number:04X}) in place of an item")
        start = offset + 8
        is_delimited = length == UNDEFINED_LENGTH
        offset = _item_elements(content, start, vr, order)[1] + 8 if is_delimited else start + length
        yield start, offset


def _item_elements(
    content: Content, offset: int, vr: bytes, order: ByteOrder
) -> tuple[dict[int, Element], int]:
    # A sequence that has passed through a system which does not know it is UN, and should be implicit.
    return read_elements(content, offset, order, explicit=bool(vr) and is_explicit(content, offset))
