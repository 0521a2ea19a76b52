"""Reads images for a range calculation, and refuses those whose values are not what they are said to be."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from conversion.calibration.documents import HuCurve
from conversion.dicom.pixels import load_volume
from conversion.dicom.series import SeriesInfo
from conversion.dicom.stack import Stack
from conversion.errors import InputError
from conversion.export.identity import QUANTITY_OF_DEVICE
from conversion.images import image_stack, read_image
from conversion.protons.medium import Medium
from conversion.terms import Quantity, Role
from conversion.volume import Volume

# No material stops protons as well as this, and noise takes no ratio this far below 0.
_LEAST_RATIO, _GREATEST_RATIO = -1.0, 20.0
# A drawn phantom may lack air and fat, but it has no more materials than this.
_MOST_DRAWN_VALUES = 64
_NAMED_SPR = re.compile(r"(?<![a-z])(spr|rsp)(?![a-z])|stopping|direct.?spr", re.IGNORECASE)
_NAMED_DENSITY = re.compile(r"(direct|mass).?density", re.IGNORECASE)
_ROLES_IN_HU = (Role.CT_LOW, Role.CT_HIGH, Role.CT_MONOENERGETIC)


@dataclass(frozen=True, eq=False)
class RangeImage:
    """An image file has no header, so it is taken as head first and supine, in whichever frame."""

    path: Path
    medium: Medium
    info: SeriesInfo

    @property
    def patient_position(self) -> str:
        return self.info.patient_position or "HFS"

    def beside(self, other: "RangeImage") -> Medium:
        """The medium, provided that its coordinates mean the same as the other image's."""
        if self.info.frame_uid and other.info.frame_uid not in ("", self.info.frame_uid):
            raise InputError(
                f"{self.path} and {other.path} lie in different frames of reference. "
                "Bring one onto the other with `rhonode register`, and give its moving.nii.gz."
            )
        return self.medium


def read_range_image(path: Path, curve: HuCurve | None) -> RangeImage:
    """HU if there is a curve. Otherwise (SPR - 1) x 1000 in DICOM, and plain SPR in any other file."""
    stack = image_stack(path)
    if stack is None:
        return RangeImage(path, _file_medium(path, read_image(path), curve), SeriesInfo())
    _refuse_other_quantity(path, stack, Quantity.SCT if curve else Quantity.SPR)
    volume = load_volume(stack)
    return RangeImage(
        path, Medium.from_hu(volume, curve) if curve else Medium.from_stored_spr(volume), stack.info
    )


def _refuse_other_quantity(path: Path, stack: Stack, wanted: Quantity) -> None:
    if stack.info.modality == "MR" and not stack.info.own_output:
        raise InputError(f"{path} is an MR. Make a synthetic CT of it with `rhonode sct`, and give that.")
    if (stated := _stated_quantity(stack)) not in (None, wanted):
        content = "CT numbers" if stated is Quantity.SCT else stated
        raise InputError(
            f"{path} is {stack.label}, and holds {content}. Give a CT or an sct map with --quantity hu, "
            "or an spr map with --quantity spr."
        )


def _stated_quantity(stack: Stack) -> Quantity | Role | None:
    """None for a plain CT header, which other programs also give to their SPR maps."""
    info = stack.info
    if info.own_output:
        return QUANTITY_OF_DEVICE.get(info.scanner.model)
    if stack.role in (Role.CT_ELECTRON_DENSITY, Role.CT_EFFECTIVE_Z):
        return stack.role
    if _NAMED_SPR.search(f"{info.description} {info.value_label}"):
        return Quantity.SPR
    if _NAMED_DENSITY.search(info.description):
        return Quantity.DENSITY
    return Quantity.SCT if stack.role in _ROLES_IN_HU else None


def _file_medium(path: Path, volume: Volume, curve: HuCurve | None) -> Medium:
    least, greatest = float(volume.voxels.min()), float(volume.voxels.max())
    values = f"{path} holds values from {least:g} to {greatest:g}"
    could_be_ratios = least >= _LEAST_RATIO and 0 < greatest <= _GREATEST_RATIO
    if curve and could_be_ratios:
        raise InputError(f"{values}, which look like ratios and not HU. Use --quantity spr.")
    if curve and least >= 0 and len(np.unique(volume.voxels[len(volume.voxels) // 2])) > _MOST_DRAWN_VALUES:
        raise InputError(f"{values}, so it shows neither air nor fat. Give a CT in HU, with air at -1000.")
    if not curve and not could_be_ratios:
        raise InputError(
            f"{values}, which are not plain ratios. Give SPR with water at 1, or a CT with --quantity hu."
        )
    return Medium.from_hu(volume, curve) if curve else Medium.from_spr(volume)
