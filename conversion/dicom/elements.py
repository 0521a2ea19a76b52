"""Finds the elements of an encoded data set (PS3.5 7), and leaves their values and sequences as bytes.

Every slice passes through here as it arrives. pydicom's reader makes several objects of each element, and
a data set of each nested item, which takes longer than putting the slice on disk.
"""

import mmap
from struct import Struct, pack
from typing import Literal

from pydicom.valuerep import EXPLICIT_VR_LENGTH_32

Content = bytes | mmap.mmap
ByteOrder = Literal["<", ">"]
Element = tuple[bytes, bytes, ByteOrder]
"""The value, its VR (empty where that is implicit) and its byte order."""

UNDEFINED_LENGTH = 0xFFFFFFFF
_ITEM, _END_OF_ITEM, _END_OF_SEQUENCE = 0xFFFEE000, 0xFFFEE00D, 0xFFFEE0DD
# Some private sequences are in the other byte order.
_ITEMS = (_ITEM, 0xFEFF00E0)
_SEQUENCE_VRS = (b"SQ", b"UN", b"")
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
    content: Content,
    offset: int,
    order: ByteOrder,
    *,
    explicit: bool,
    stop_tag: int,
    length: int = UNDEFINED_LENGTH,
) -> tuple[dict[int, Element], int]:
    """The elements that start within `length` bytes and before `stop_tag`, and the offset that follows them.

    The last is read whole even if `length` falls short of it. Stray delimiters are passed over.
    """
    elements = {}
    unpack_explicit, unpack_implicit = _EXPLICIT[order], _IMPLICIT[order]
    last_offset = min(offset + length - 1, len(content) - 8)
    while offset <= last_offset:
        group, number, vr, length = unpack_explicit(content, offset)
        if (tag := group << 16 | number) >= stop_tag:
            if tag != _END_OF_SEQUENCE and (tag != _END_OF_ITEM or stop_tag == _ITEM):
                break
            offset += 8
            continue
        if explicit and vr in _SHORT_VRS:
            start = offset + 8
        elif explicit and vr in _LONG_VRS:
            start, length = offset + 12, unpack_implicit(content, offset + 4)[2]
        else:
            start, length, vr = offset + 8, unpack_implicit(content, offset)[2], b""
        if length == UNDEFINED_LENGTH:
            end = _end_of_value(content, start, vr, order)
            offset = end + 8
        else:
            offset = end = start + length
        elements[tag] = content[start:end], vr, order
    return elements, offset


def read_items(sequence: Element) -> list[dict[int, Element]]:
    """All of them, so that damage beyond the first is noticed."""
    value, vr, order = sequence
    return _items(value, 0, vr, order)[0]


def _items(
    content: Content, offset: int, vr: bytes, order: ByteOrder
) -> tuple[list[dict[int, Element]], int]:
    """A sequence's items, and the offset of its delimiter or its end."""
    items = []
    while offset < len(content):
        tag, length = _tag_and_length(content, offset, order)
        if tag == _END_OF_SEQUENCE:
            break
        offset += 8
        if tag in _ITEMS:
            # A system that does not know a sequence passes it on as UN, with implicit items.
            explicit = bool(vr) and is_explicit(content, offset)
            item, offset = read_elements(
                content, offset, order, explicit=explicit, stop_tag=_ITEM, length=length
            )
            items.append(item)
        elif tag != _END_OF_ITEM:
            raise ValueError(f"a sequence holds the tag {tag:08X} in place of an item")
    if offset > len(content):
        raise EOFError("an item is cut short")
    return items, offset


def _end_of_value(content: Content, offset: int, vr: bytes, order: ByteOrder) -> int:
    """The offset of the delimiter that ends a value of undefined length."""
    tag, length = _tag_and_length(content, offset, order)
    if vr in _SEQUENCE_VRS and tag in _ITEMS:
        offset = _items(content, offset, vr, order)[1]
    else:
        # Fragments of pixels may hold the delimiter's bytes.
        while tag == _ITEM:
            offset += 8 + length
            tag, length = _tag_and_length(content, offset, order)
    if (end := content.find(pack(f"{order}HH", *divmod(_END_OF_SEQUENCE, 2**16)), offset)) < 0:
        raise EOFError("a sequence is cut short")
    return end


def _tag_and_length(content: Content, offset: int, order: ByteOrder) -> tuple[int, int]:
    if offset + 8 > len(content):
        raise EOFError("a sequence is cut short")
    group, number, length = _IMPLICIT[order](content, offset)
    return group << 16 | number, length
