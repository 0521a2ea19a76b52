"""Density, SPR and the density's uncertainty for a whole case, slab by slab."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from conversion.calibration.documents import DualEnergyCalibration
from conversion.calibration.spectral import require_one_grid
from conversion.errors import InputError
from conversion.physics.material import AIR
from conversion.physics.tissues import TITANIUM
from conversion.progress import Progress, no_progress
from conversion.registration.transform import Registration
from conversion.terms import GAS_BELOW_HU, Quantity, Role
from conversion.volume import Volume
from models.bundle import Bundle
from models.density.architectures import CT_ROLES, EMPIRICAL, MR_ROLES, RESNET, SCANNER_MAP_ROLES, TISSUE
from models.density.mr import AlignedMr
from models.density.paper_models import EmpiricalModel, ResNetModel
from models.density.slab import occupied_box, read_slab
from models.density.tissue_model import TissueModel
from models.density.workers import torch_workers

# In the high image enamel stays under this, and titanium passes even the 12-bit scale's end.
METAL_HU = 2900
_SLAB_SLICES = 8
_STAGE = "density"
_LEAST_MARKED_SHARE = 0.005
_AIR_AND_METAL = {
    Quantity.DENSITY: (AIR.density_g_cm3, TITANIUM.density_g_cm3),
    Quantity.SPR: (AIR.spr, TITANIUM.spr),
    Quantity.DENSITY_UNCERTAINTY: (0.002, 2.0),
}
_MODELS: dict[str, type[TissueModel | ResNetModel | EmpiricalModel]] = {
    TISSUE: TissueModel,
    RESNET: ResNetModel,
    EMPIRICAL: EmpiricalModel,
}


@dataclass(frozen=True, eq=False)
class DensityPrediction:
    """`maps` hold int16 stored values on the CT's grid.

    `mr_coverage` is the share of the body that the MR reaches, and `mr_rejected` the share that it reaches
    but where it contradicts the CT. If those leave part of the body to CT alone, a `CT_ONLY` map marks it.
    """

    maps: dict[Quantity, Volume]
    mr_coverage: float = 0.0
    mr_rejected: float = 0.0

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the maps must be told."""
        if Quantity.CT_ONLY not in self.maps:
            return ()
        return (
            f"CT alone served {1 - self.mr_coverage:.0%} of the body that lies outside the MR, "
            f"and {self.mr_rejected:.0%} where the MR contradicts it.",
        )


def predict_density(
    bundle: Bundle,
    volumes: Mapping[Role, Volume],
    calibration: DualEnergyCalibration,
    mr_from_ct: Mapping[Role, Registration],
    progress: Progress = no_progress,
) -> DensityPrediction:
    """The scanner's electron density and 80 keV maps are used if they are among `volumes`."""
    _require_inputs(bundle, volumes)
    progress(_STAGE, 0)
    model = _MODELS[bundle.card.architecture](bundle)
    high = volumes[Role.CT_HIGH]
    grid = high.grid
    mr = AlignedMr.of(volumes, mr_from_ct) if set(MR_ROLES) <= set(bundle.card.roles) else None
    maps = {quantity: Volume(np.empty(grid.shape, np.int16), grid) for quantity in _AIR_AND_METAL}
    ct_only = np.zeros(grid.shape, np.int16)

    @torch.inference_mode()
    def fill(slices: slice) -> float:
        for quantity, (in_air, _) in _AIR_AND_METAL.items():
            maps[quantity].voxels[slices] = _stored(quantity, torch.tensor(in_air))
        if box := occupied_box(high, slices):
            estimate = model.estimate(read_slab(volumes, calibration, box), mr)
            metal = high.voxels[box] >= METAL_HU
            for (quantity, (in_air, in_metal)), values in zip(
                _AIR_AND_METAL.items(), estimate.maps, strict=True
            ):
                stored = maps[quantity].voxels[box]
                stored[...] = _stored(quantity, values.clamp_(in_air, in_metal))
                stored[metal] = _stored(quantity, torch.tensor(in_metal))
            if mr:
                unused = True if estimate.mr_used is None else ~estimate.mr_used.cpu().numpy()
                ct_only[box] = unused & (high.voxels[box] > GAS_BELOW_HU)
        return float(slices.stop / grid.shape[0])

    with torch_workers() as workers:
        for done in workers.map(fill, grid.slabs(_SLAB_SLICES)):
            progress(_STAGE, done)

    if mr is None:
        return DensityPrediction(maps)
    coverage, rejected = mr.share_of_body(mr.covered), mr.share_of_body(mr.covered & (ct_only[mr.survey] > 0))
    if 1 - coverage + rejected >= _LEAST_MARKED_SHARE:
        maps[Quantity.CT_ONLY] = Volume(ct_only, grid)
    return DensityPrediction(maps, coverage, rejected)


def _stored(quantity: Quantity, values: torch.Tensor) -> NDArray[np.int16]:
    return values.sub_(quantity.intercept).mul_(1 / quantity.slope).round_().to(torch.int16).cpu().numpy()


def _require_inputs(bundle: Bundle, volumes: Mapping[Role, Volume]) -> None:
    card = bundle.card
    if card.architecture not in _MODELS:
        raise InputError(
            f"The model {card.name!r} is a {card.architecture!r}, which makes no density. Choose another."
        )
    if missing := [role for role in dict.fromkeys((*CT_ROLES, *card.roles)) if role not in volumes]:
        raise InputError(f"The model {card.name!r} also needs {', '.join(missing)}. Add those series.")
    for role in (*CT_ROLES, *SCANNER_MAP_ROLES):
        if role in volumes:
            require_one_grid(volumes[role], volumes[Role.CT_HIGH])
