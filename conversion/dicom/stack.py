"""A volume as its headers describe it, before any pixel is read."""

from pathlib import Path

from pydantic import BaseModel

from conversion.dicom.layout import PixelLayout
from conversion.dicom.rescale import Rescale
from conversion.dicom.series import SeriesInfo
from conversion.errors import InputError
from conversion.grid import Grid, Vector
from conversion.terms import Role


class Slice(BaseModel, frozen=True):
    """One image plane in a file. `frame` counts from 0, and is None in a single-frame object."""

    path: Path
    sop_class_uid: str
    sop_instance_uid: str
    frame: int | None
    position_mm: Vector
    layout: PixelLayout
    rescale: Rescale


class Resampling(BaseModel, frozen=True):
    """Why a stack is interpolated. `even_grid` is its slices at an even spacing, sheared by any tilt."""

    reason: str
    even_grid: Grid


class Stack(BaseModel, frozen=True):
    """One regular stack of a series, with at most one role.

    `key` tells it from the other stacks of its series, and stays the same as more slices arrive.
    `grid` is the one that its loaded volume has. `problems` say why it must not be used.
    """

    key: str
    info: SeriesInfo
    role: Role | None
    role_reason: str
    grid: Grid
    slices: tuple[Slice, ...]
    problems: tuple[str, ...] = ()
    resampling: Resampling | None = None

    @property
    def shape(self) -> tuple[int, int, int]:
        """Slices, rows and columns as they were sent."""
        grid = self.grid if self.resampling is None else self.resampling.even_grid
        return len(self.slices), *grid.shape[1:]

    @property
    def usable(self) -> bool:
        return not self.problems

    @property
    def label(self) -> str:
        """Names the stack in a message, without naming the patient."""
        info, count = self.info, len(self.slices)
        words = (f"{info.modality} series", info.number, info.description and repr(info.description))
        return f"{' '.join(map(str, filter(None, words)))} ({count} slice{'s' * (count != 1)})"

    def require_usable(self) -> None:
        if self.problems:
            raise InputError(f"{self.label} cannot be used. {' '.join(self.problems)}")
