"""A simulated patient: one anatomy, its true maps, and the scans that it gives."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from conversion.grid import Grid, Vector, as_vector
from conversion.registration.transform import Displacement, Registration
from conversion.terms import AIR_HU, Role
from conversion.volume import Volume
from models.simulation.ct import ct_numbers, scan_ct
from models.simulation.fields import SmoothField
from models.simulation.materials import BODY_PALETTE, tabulate
from models.simulation.mr import scan_mr
from models.simulation.pelvis import grow_pelvis
from models.simulation.tissue_map import Tissue, TissueMap

_CENTRE_MM = (0.0, 10.0, 20.0)
# The MR reaches beyond both ends of the CT, and the anatomy beyond the MR, however they are turned.
_MR_MARGIN_MM = 15.0
_ANATOMY_MARGIN_MM = 33.0
_LARGEST_TURN_DEG = 2.0
_DEFORMATION_MM = 0.8
_DEFORMATION_LENGTH_MM = 90.0
_NOT_BODY = (Tissue.AIR, Tissue.COUCH_SHELL, Tissue.COUCH_FOAM)


@dataclass(frozen=True, eq=False)
class SimulatedPatient:
    """Truths and CT scans lie on `grid`, and MR scans on `mr_grid`. Each is made when asked for.

    `ct_from_mr` takes a point of the MR to the same anatomy in the CT. `anatomy` is what the CT sees and
    `mr_anatomy` what the MR sees. Both lie in the CT's frame, where the hips are about the origin.
    """

    seed: int
    grid: Grid
    mr_grid: Grid
    ct_from_mr: Registration
    anatomy: TissueMap
    mr_anatomy: TissueMap

    def planted(
        self, tissue: Tissue, centre_mm: Vector, radius_mm: float, *, on_ct: bool = True, on_mr: bool = True
    ) -> Self:
        """The same patient with a ball of `tissue`, on the day of either scan or both."""
        ball = self.anatomy.ball(centre_mm, radius_mm)
        return replace(
            self,
            anatomy=self.anatomy.painted(tissue, ball) if on_ct else self.anatomy,
            mr_anatomy=self.mr_anatomy.painted(tissue, ball) if on_mr else self.mr_anatomy,
        )

    def scan(self, role: Role) -> Volume:
        """An int16 image, with the same noise at every call."""
        rng = np.random.default_rng([self.seed, *role.encode()])
        if role.is_mr:
            return scan_mr(self.mr_anatomy, role, self.mr_grid, self.ct_from_mr, coil_seed=self.seed, rng=rng)
        return scan_ct(self._scanned, BODY_PALETTE, role, rng)

    @property
    def tissues(self) -> NDArray[np.uint8]:
        return self._scanned.tissues

    @cached_property
    def body(self) -> NDArray[np.bool_]:
        return np.isin(self.tissues, _NOT_BODY, invert=True)

    @cached_property
    def density(self) -> Volume:
        """In g/cm3."""
        return self._scanned.render(tabulate(BODY_PALETTE, lambda material: material.density_g_cm3))

    @cached_property
    def spr(self) -> Volume:
        return self._scanned.render(tabulate(BODY_PALETTE, lambda material: material.spr))

    @cached_property
    def hu(self) -> Volume:
        """At 120 kVp, without noise."""
        return ct_numbers(self._scanned, BODY_PALETTE, Role.CT)

    def true_sct(self, grid: Grid) -> Volume:
        """What a perfect synthetic CT would hold on a grid in the MR's frame: HU without noise or couch."""
        couchless = self.mr_anatomy.painted(Tissue.AIR, np.isin(self.mr_anatomy.tissues, _NOT_BODY))
        hu = ct_numbers(couchless, BODY_PALETTE, Role.CT)
        return hu.resampled(grid, outside=AIR_HU, transform=self.ct_from_mr.to_sitk())

    @property
    def _scanned(self) -> TissueMap:
        margin = (self.anatomy.grid.shape[0] - self.grid.shape[0]) // 2
        return self.anatomy.slab(slice(margin, -margin))


def simulate_patient(
    seed: int,
    *,
    shape: tuple[int, int, int] = (48, 192, 256),
    spacing_mm: Vector = (1.75, 1.75, 3.0),
    mr_spacing_mm: Vector = (1.8, 1.8, 3.0),
) -> SimulatedPatient:
    """`shape` and `spacing_mm` are the CT's. The largest bodies need a field of about 42 x 31 cm."""
    rng = np.random.default_rng([seed, 0])
    size_mm = np.multiply(shape[::-1], spacing_mm)
    grid = _centred_grid(size_mm, spacing_mm, _CENTRE_MM)
    mr_centre_mm = as_vector(rng.uniform((-10, -10, -150), (10, 40, 150)))
    mr_grid = _centred_grid(np.add(size_mm, (0, 0, 2 * _MR_MARGIN_MM)), mr_spacing_mm, mr_centre_mm)
    margin_mm = np.ceil(_ANATOMY_MARGIN_MM / spacing_mm[2]) * spacing_mm[2]
    anatomy = grow_pelvis(rng, _centred_grid(np.add(size_mm, (0, 0, 2 * margin_mm)), spacing_mm, _CENTRE_MM))
    return SimulatedPatient(seed, grid, mr_grid, _draw_ct_from_mr(rng, mr_grid), anatomy, anatomy)


def _centred_grid(size_mm: NDArray[np.float64], spacing_mm: Vector, centre_mm: Vector) -> Grid:
    counts = np.rint(size_mm / spacing_mm).astype(int)
    columns, rows, slices = counts.tolist()
    return Grid((slices, rows, columns), spacing_mm, as_vector(centre_mm - (counts - 1) * spacing_mm / 2))


def _draw_ct_from_mr(rng: np.random.Generator, mr_grid: Grid) -> Registration:
    rigid = np.eye(4)
    turn_deg = rng.uniform(-_LARGEST_TURN_DEG, _LARGEST_TURN_DEG, 3)
    rigid[:3, :3] = Rotation.from_rotvec(turn_deg, degrees=True).as_matrix()
    rigid[:3, 3] = _CENTRE_MM + rng.uniform(-3, 3, 3) - rigid[:3, :3] @ mr_grid.centre_mm
    nodes = mr_grid.axial((15.0, 15.0, 15.0))
    components = [SmoothField(rng, nodes, _DEFORMATION_LENGTH_MM)[:] for _ in range(3)]
    return Registration(rigid, Displacement(_DEFORMATION_MM * np.stack(components, axis=-1), nodes))
