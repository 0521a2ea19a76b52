"""Trains the tissue model on simulation alone."""

from math import ceil

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from conversion.progress import Progress, no_progress
from conversion.terms import Product
from models.card import ModelCard, Scope
from models.density.architectures import CT_ROLES, MR_ROLES, TISSUE
from models.density.losses import density_loss, physics_loss, total_loss
from models.density.network import CtNetwork, MrNetwork
from models.density.optimise import optimise
from models.density.scenes import SCENES_PER_SCANNER, Voxels, as_voxels, simulate_voxels
from models.density.slab import AIR_BELOW
from models.interval import COVERAGE_SIGMAS, pinball_loss

STEPS = 24_000
PHYSICS_SHARE = 0.5
_STEPS_PER_SCANNER = 60
_BATCH = 2048
_RATE = 6e-3
# The scenes dwell on rare materials and faults. Unscaled, the interval covers 99% of back-projected phantoms.
_SIGMA_SCALE = 0.85
_COST_OF_MR_CHANGE = 0.08


def train_tissue_model(
    name: str,
    *,
    with_mr: bool,
    steps: int = STEPS,
    physics_share: float = PHYSICS_SHARE,
    progress: Progress = no_progress,
) -> tuple[ModelCard, dict[str, Tensor]]:
    """The CT network comes first and never sees MR, so it is the same with and without `with_mr`."""
    scanners = ceil(steps / _STEPS_PER_SCANNER)
    progress("simulating", 0)
    columns = simulate_voxels(scanners, seed=0)
    columns = columns[:, as_voxels(columns).ct.monoenergetic > AIR_BELOW]

    def ct_loss(batch: Tensor) -> Tensor:
        voxels = as_voxels(batch)
        density, spr, sigma, fat = ct(voxels.ct)
        fat_loss = F.l1_loss(fat, voxels.truth.fat_fraction.clamp(max=1))
        return _loss(voxels, density, spr, sigma, physics_share) + 0.5 * fat_loss

    def mr_loss(batch: Tensor) -> Tensor:
        voxels = as_voxels(batch)
        *factors, fat = ct(voxels.ct)
        changes: Tensor = mr(voxels.ct, fat, voxels.mr)
        density, spr, sigma = torch.stack(factors) * (1 + changes)
        # Simulated MR is cruder than simulated CT, so a change must earn more than it costs here.
        cost = _COST_OF_MR_CHANGE * 100 * changes[:2].abs().sum(dim=0).mean()
        return _loss(voxels, density, spr, sigma, physics_share) + cost

    with torch.random.fork_rng():
        torch.manual_seed(0)
        ct, mr = CtNetwork(), MrNetwork()
        networks = nn.ModuleDict({"ct": ct})
        optimise(
            ct, ct_loss, columns, steps=steps, batch=_BATCH, rate=_RATE, stage="CT network", progress=progress
        )
        if with_mr:
            networks["mr"] = mr
            optimise(
                mr,
                mr_loss,
                columns,
                steps=ceil(steps / 2),
                batch=_BATCH,
                rate=_RATE,
                stage="MR network",
                progress=progress,
            )
    card = ModelCard(
        name=name,
        product=Product.DENSITY,
        architecture=TISSUE,
        roles=(*CT_ROLES, *(MR_ROLES if with_mr else ())),
        trained_on=(
            f"Simulation only: {scanners * SCENES_PER_SCANNER:,} scenes on {scanners} random scanners. "
            "Materials are random mixtures of the reference tissues of Woodard and White, of water, protein, "
            "lipid and hydroxyapatite, and lung, gas, teeth and couch materials. MR signals are stylised. "
            "SPR is at 150 MeV, with ICRU 37 I-values for tissue and water alike."
        ),
        simulated=True,
        scope=Scope(anatomy="any, without metal or iodine contrast"),
        settings={"steps": steps, "physics_share": physics_share, "sigma_scale": _SIGMA_SCALE},
    )
    return card, networks.state_dict()


def _loss(voxels: Voxels, density: Tensor, spr: Tensor, sigma_g_cm3: Tensor, physics_share: float) -> Tensor:
    """The factors are fitted to the image without its noise, and the error to the image with it."""
    truth = voxels.truth
    percent = truth.density_g_cm3.clamp(min=0.5) / 100

    def penalty(errors: Tensor) -> Tensor:
        # Unlike squares, this keeps a rare plastic from pulling on the tissue that it resembles.
        return F.smooth_l1_loss(errors / percent, torch.zeros_like(errors), beta=0.3)

    of_density = density_loss(density * truth.clean, truth.density_g_cm3, penalty)
    of_physics = physics_loss(density * truth.clean, truth.attenuation_per_density, truth.clean, penalty)
    error_g_cm3 = (density.detach() * voxels.ct.detail - truth.density_g_cm3).abs()
    of_sigma = pinball_loss((error_g_cm3 - COVERAGE_SIGMAS * sigma_g_cm3) / percent).mean()
    return (
        total_loss(of_density, of_physics, physics_share) + penalty(spr * truth.clean - truth.spr) + of_sigma
    )
