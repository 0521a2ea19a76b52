"""A square field of parallel proton spots, and how it lies in the patient."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conversion.errors import InputError
from conversion.grid import Vector

FIELD_MM = 100.0
SPOT_SIGMA_MM = 6.5

_LEAST_MEV, _MOST_MEV = 70, 230
_MOST_SPOTS_PER_SIDE = 41
_FARTHEST_MM = 1e5
# The patient's direction that points at the ceiling, by the end of DICOM's Patient Position.
_UPWARDS = {"S": (0, -1, 0), "P": (0, 1, 0), "DL": (-1, 0, 0), "DR": (1, 0, 0)}
_TOWARDS_GANTRY = {"HF": (0, 0, 1), "FF": (0, 0, -1)}


@dataclass(frozen=True, kw_only=True)
class Beam:
    """The gantry follows IEC 61217, with the couch at 0. Without an isocentre, the body's centre is taken."""

    energy_mev: float = 200.0
    gantry_deg: float = 270.0
    isocentre_mm: Vector | None = None
    spots_per_side: int = 11
    patient_position: str = "HFS"

    def __post_init__(self) -> None:
        if not _LEAST_MEV <= self.energy_mev <= _MOST_MEV:
            raise InputError(f"The energy is {self.energy_mev:g} MeV. Give {_LEAST_MEV} to {_MOST_MEV} MeV.")
        if not math.isfinite(self.gantry_deg):
            raise InputError(f"The gantry angle is {self.gantry_deg}. Give a number of degrees.")
        if self.isocentre_mm is not None and not all(abs(mm) <= _FARTHEST_MM for mm in self.isocentre_mm):
            raise InputError(
                f"The isocentre is {self.isocentre_mm}. Give a point in the image, in millimetres."
            )
        if not 1 <= self.spots_per_side <= _MOST_SPOTS_PER_SIDE:
            raise InputError(
                f"The grid has {self.spots_per_side} spots a side. Give 1 to {_MOST_SPOTS_PER_SIDE}."
            )
        if self.patient_position[:2] not in _TOWARDS_GANTRY or self.patient_position[2:] not in _UPWARDS:
            raise InputError(
                f"The patient position is {self.patient_position!r}. Use a scan that is head or feet first, "
                "and supine, prone or decubitus."
            )

    @property
    def axes(self) -> NDArray[np.float64]:
        """Unit columns in patient coordinates: the beam's direction, v towards the head, and u.

        Seen from the source with the head up, u points to the right.
        """
        up = np.array(_UPWARDS[self.patient_position[2:]], dtype=float)
        sideways = np.cross(_TOWARDS_GANTRY[self.patient_position[:2]], up)
        angle = math.radians(self.gantry_deg)
        direction = -(math.sin(angle) * sideways + math.cos(angle) * up).round(12)
        head = np.array([0.0, 0.0, 1.0])
        return np.stack([direction, head, np.cross(direction, head)], axis=1)

    @property
    def spots_mm(self) -> NDArray[np.float64]:
        """(spots, uv), in rows of rising v."""
        half_mm = FIELD_MM / 2 if self.spots_per_side > 1 else 0.0
        ticks = np.linspace(-half_mm, half_mm, self.spots_per_side)
        return np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)
