"""The largest input that is read. Each limit is well above what clinics send."""

from conversion.errors import InputError

MAX_OBJECT_BYTES = 2**30
MAX_DECODED_BYTES = 2**30
MAX_FRAMES = 10_000
MAX_VOXELS = 2**29


def excess(subject: str, count: int, limit: int, unit: str) -> str | None:
    """Say how `count` passes `limit`, if it does."""
    if count <= limit:
        return None
    return f"{subject} has {count:,} {unit}, and the limit is {limit:,}. Use a smaller reconstruction."


def refuse_excess(subject: str, count: int, limit: int, unit: str) -> None:
    if message := excess(subject, count, limit, unit):
        raise InputError(message)
