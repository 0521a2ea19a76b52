"""Reads images for a range calculation, and refuses those whose values are not what they are said to be."""

from dataclasses import dataclass
from pathlib import Path

from conversion.calibration.documents import HuCurve
from conversion.dicom.folders import image_stack, read_image
from conversion.dicom.pixels import load_volume
from conversion.dicom.series import SeriesInfo
from conversion.errors import InputError
from conversion.export.identity import MAP_IDENTITIES
from conversion.protons.medium import Medium
from conversion.terms import Quantity
from conversion.volume import Volume

# No material stops protons as well as this, and noise takes no ratio this far below 0.
_LEAST_RATIO, _GREATEST_RATIO = -1.0, 20.0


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
    _refuse_other_quantity(path, stack.info, Quantity.SCT if curve else Quantity.SPR)
    volume = load_volume(stack)
    return RangeImage(
        path, Medium.from_hu(volume, curve) if curve else Medium.from_stored_spr(volume), stack.info
    )


def _refuse_other_quantity(path: Path, info: SeriesInfo, wanted: Quantity) -> None:
    if info.modality == "MR" and not info.own_output:
        raise InputError(f"{path} is an MR. Make a synthetic CT of it with `rhonode sct`, and give that.")
    for quantity, identity in MAP_IDENTITIES.items():
        if info.scanner.model == identity.device and quantity is not wanted:
            raise InputError(
                f"{path} is rhonode's {quantity} map. Give a CT or an sct map with --quantity hu, "
                "or an spr map with --quantity spr."
            )


def _file_medium(path: Path, volume: Volume, curve: HuCurve | None) -> Medium:
    least, greatest = float(volume.voxels.min()), float(volume.voxels.max())
    values = f"{path} holds values from {least:g} to {greatest:g}"
    could_be_ratios = least >= _LEAST_RATIO and 0 < greatest <= _GREATEST_RATIO
    if curve and could_be_ratios:
        raise InputError(f"{values}, which look like ratios and not HU. Use --quantity spr.")
    if not curve and not could_be_ratios:
        raise InputError(
            f"{values}, which are not plain ratios. Give SPR with water at 1, or use --quantity hu."
        )
    return Medium.from_hu(volume, curve) if curve else Medium.from_spr(volume)
