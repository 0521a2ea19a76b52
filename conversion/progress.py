"""How long work reports its progress."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Takes the stage's name and the share of that stage that is done, from 0 to 1."""


def no_progress(stage: str, done: float) -> None:
    """Discard a progress report."""
