"""Spares reading again what the slices of a series have in common."""

from collections import deque
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, NoReturn, TypeVar

from conversion.dicom.elements import Element
from conversion.dicom.tags import Tags

Answer = TypeVar("Answer")
_SERIES_AT_ONCE = 8


class _Watched(Mapping[int, Element]):
    """Notes each tag that is asked for, whether present or not."""

    def __init__(self, elements: Mapping[int, Element]) -> None:
        self._elements = elements
        self.seen: dict[int, Element | None] = {}

    def get(self, tag: int, default: Any = None) -> Any:
        self.seen[tag] = element = self._elements.get(tag)
        return element or default

    def __getitem__(self, tag: int) -> Element:
        self.get(tag)
        return self._elements[tag]

    def __iter__(self) -> NoReturn:
        raise TypeError("an answer that depends on every attribute cannot be recalled")

    __len__ = __iter__


def recalled(read: Callable[[Tags], Answer]) -> Callable[[Tags], Answer]:
    """Gives a recent answer of `read` again if every attribute that it asked for is the same, to the byte."""
    recent: deque[tuple[list[int], list[Element | None], list[str], Answer]] = deque(maxlen=_SERIES_AT_ONCE)

    @wraps(read)
    def recall(tags: Tags) -> Answer:
        # A copy, since other threads add to it.
        for asked, elements, encodings, answer in recent.copy():
            if elements == list(map(tags.elements.get, asked)) and encodings == tags.encodings:
                return answer
        watched = _Watched(tags.elements)
        answer = read(Tags(watched, tags.encodings))
        recent.appendleft((list(watched.seen), list(watched.seen.values()), tags.encodings, answer))
        return answer

    return recall
