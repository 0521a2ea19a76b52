"""Runs the models of Chang et al. (2023) on a slab.

They give density alone. SPR is that of a reference tissue of the same density, the uncertainty is the error
that was left in training, and air is set to air, which none of them knows.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from conversion.calibration.documents import REFERENCE_CURVE, shipped_curves
from conversion.device import compute_device
from conversion.physics.empirical import empirical_density
from models.bundle import Bundle
from models.density.batches import apply_where
from models.density.mr import AlignedMr
from models.density.resnet import INPUTS, VoxelResNet
from models.density.slab import Estimate, Slab

CT_INPUTS = 4
RMS_ERROR = "training_rms_g_cm3"
# Without denoising, air's noise reaches well above the tissue model's threshold.
_AIR_BELOW = 0.08
_BATCH = 2048


class ScaledResNet(nn.Module):
    """The network with the ranges that scale its inputs to -1..1."""

    ranges: Tensor

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.resnet = VoxelResNet()
        self.register_buffer("ranges", torch.zeros(2, inputs, 1))

    def forward(self, inputs: Tensor) -> Tensor:
        least, most = self.ranges
        density: Tensor = self.resnet(2 * (inputs - least) / (most - least).clamp(min=1e-6) - 1)
        return density


def ct_inputs(slab: Slab) -> list[Tensor]:
    """High, low, electron density and 80 keV, in the paper's order. Its three MR images come before them."""
    beams = (torch.from_numpy(volume.voxels.astype(np.float32)) for volume in (slab.high, slab.low))
    return [image[slab.own] for image in (*beams, slab.electron_density, slab.monoenergetic)]


class ResNetModel:
    """A variant with MR carries its DECT-only twin, for the voxels that the MR does not reach."""

    def __init__(self, bundle: Bundle) -> None:
        self._networks = nn.ModuleDict({"ct": ScaledResNet(CT_INPUTS)})
        if any(role.is_mr for role in bundle.card.roles):
            self._networks["mr"] = ScaledResNet(INPUTS)
        bundle.load_into(self._networks)
        self._networks.to(compute_device())
        self._sigma_g_cm3 = bundle.card.figures[RMS_ERROR]

    def estimate(self, slab: Slab, mr: AlignedMr | None) -> Estimate:
        images, matter = ct_inputs(slab), slab.monoenergetic[slab.own] > _AIR_BELOW
        if mr is None:
            return _completed(self._run("ct", images, matter), matter, self._sigma_g_cm3, None)
        signals, covered = mr.on(slab.grid)
        density = self._run("ct", images, matter & ~covered) + self._run(
            "mr", [*signals, *images], matter & covered
        )
        return _completed(density, matter, self._sigma_g_cm3, covered)

    def _run(self, name: str, images: list[Tensor], where: Tensor) -> Tensor:
        network = self._networks[name]
        return apply_where(
            lambda columns: network(columns.to(compute_device())).cpu()[None],
            images,
            where,
            outputs=1,
            batch=_BATCH,
        )[0]


class EmpiricalModel:
    """Eq. 8, with the line that was fitted to a site's phantoms."""

    def __init__(self, bundle: Bundle) -> None:
        self._intercept, self._slope = bundle.load_weights()["line"].tolist()
        self._sigma_g_cm3 = bundle.card.figures[RMS_ERROR]

    def estimate(self, slab: Slab, mr: AlignedMr | None) -> Estimate:
        density = empirical_density(
            slab.electron_density[slab.own].numpy(), intercept=self._intercept, slope=self._slope
        )
        return _completed(
            torch.from_numpy(density), slab.monoenergetic[slab.own] > _AIR_BELOW, self._sigma_g_cm3, None
        )


@cache
def _spr_by_density() -> tuple[list[float], list[float]]:
    points = shipped_curves()[REFERENCE_CURVE].points
    return [point.density_g_cm3 for point in points], [point.spr for point in points]


def _completed(density: Tensor, matter: Tensor, sigma_g_cm3: float, mr_used: Tensor | None) -> Estimate:
    density = density * matter
    spr = torch.from_numpy(np.interp(density.numpy(), *_spr_by_density())).float()
    return Estimate(torch.stack([density, spr, sigma_g_cm3 * matter]), mr_used)
