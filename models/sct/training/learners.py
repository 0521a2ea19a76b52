"""One step of learning, for each architecture."""

import math
from abc import ABC, abstractmethod

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from models.interval import COVERAGE_SIGMAS, pinball_loss
from models.sct import unet
from models.sct.architectures import Architecture
from models.sct.networks import Network, mixed_precision
from models.sct.pairs import BONE_HU
from models.sct.paper import pix2pix
from models.sct.settings import SctSettings
from models.sct.training.muon import Muon
from models.sct.training.patches import Patches, PatchShape

# How many patches make a step, and their side in pixels.
UNET_PATCHES = {Architecture.SMALL: (16, 80), Architecture.LARGE: (24, 160)}


class Learner(ABC):
    """`realign_at` are the shares of the run at which the pairs are tightened."""

    network: Network
    modules: nn.ModuleList
    optimisers: list[torch.optim.Optimizer]
    patch_shape: PatchShape
    realign_at: tuple[float, ...] = ()

    def learn(self, patches: Patches, rate_factor: float) -> float:
        """Takes one step, and gives the patches' mean absolute error in HU."""
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = optimiser.defaults["lr"] * rate_factor
        return float(self._step(patches))

    @abstractmethod
    def rate_factor(self, done: float) -> float:
        """The share of the full learning rate, when a share of the run is done."""

    @abstractmethod
    def _step(self, patches: Patches) -> Tensor: ...


class UNetLearner(Learner):
    realign_at = (0.1, 0.45)
    # A plain absolute error gives the median, which leaves out all bone that is less than certain.
    _BONE_WEIGHT = 1.5

    def __init__(self, network: unet.UNet, architecture: Architecture) -> None:
        self.network = self._unet = network
        self.modules = nn.ModuleList([network])
        self.patch_shape = PatchShape(*UNET_PATCHES[architecture], unet.CONTEXT_SLICES, 1)
        kernels = {p: None for p in network.parameters() if p.ndim == 4 and p is not network.head.weight}
        rest = [parameter for parameter in network.parameters() if parameter not in kernels]
        self.optimisers = [Muon(kernels, rate=0.015), torch.optim.Adam(rest, 2e-3, (0.9, 0.99), fused=True)]

    def rate_factor(self, done: float) -> float:
        return min(done / 0.02, 1, (1 - done) / 0.7)

    def _step(self, patches: Patches) -> Tensor:
        with mixed_precision(patches.mr.device):
            hu, log_error = self._unet(patches.mr)
        ct_hu, trusted = patches.ct_hu[:, 0], patches.weight[:, 0]
        error_hu = torch.abs(hu - ct_hu)
        pinball = pinball_loss((error_hu.detach() + 1).log() - log_error - math.log(COVERAGE_SIGMAS))
        weight = trusted * torch.where(ct_hu > BONE_HU, self._BONE_WEIGHT, 1)
        self._unet.zero_grad()
        (weight * (error_hu / 100 + pinball / 2)).mean().backward()
        nn.utils.clip_grad_norm_(self._unet.parameters(), 1.0)
        for optimiser in self.optimisers:
            optimiser.step()
        return (error_hu.detach() * trusted).sum() / trusted.sum().clamp(min=1)


class Pix2pixLearner(Learner):
    """The paper's settings: a batch of one, Adam at 0.0002, and lambda 100."""

    _LAMBDA = 100

    def __init__(self, generator: pix2pix.Generator, channels: int, width: int) -> None:
        self.network = self._generator = generator
        self._judge = pix2pix.patch_discriminator(channels, width).to(next(generator.parameters()).device)
        self.modules = nn.ModuleList([generator, self._judge])
        self.patch_shape = PatchShape(1, generator.tile, pix2pix.CONTEXT_SLICES, pix2pix.CONTEXT_SLICES)
        self.optimisers = [
            torch.optim.Adam(module.parameters(), 2e-4, (0.5, 0.999), fused=True) for module in self.modules
        ]

    def rate_factor(self, done: float) -> float:
        return min(1, 2 * (1 - done))

    def _step(self, patches: Patches) -> Tensor:
        mr = patches.mr.contiguous(memory_format=torch.channels_last)
        real = pix2pix.unit_from_hu(patches.ct_hu)
        with mixed_precision(mr.device):
            fake = self._generator(mr, self._generator.dropout_masks(1)).float()
        self._judge.requires_grad_(True)
        judged = self._judged(mr, real, as_real=True) + self._judged(mr, fake.detach(), as_real=False)
        _descend(self.optimisers[1], judged / 2)
        self._judge.requires_grad_(False)
        error = F.l1_loss(fake, real)
        _descend(self.optimisers[0], self._judged(mr, fake, as_real=True) + self._LAMBDA * error)
        return error.detach() * (pix2pix.HIGHEST_HU - pix2pix.LOWEST_HU) / 2

    def _judged(self, mr: Tensor, ct: Tensor, *, as_real: bool) -> Tensor:
        both = torch.cat([2 * mr - 1, ct], dim=1).contiguous(memory_format=torch.channels_last)
        with mixed_precision(mr.device):
            logits = self._judge(both).float()
        return F.binary_cross_entropy_with_logits(logits, torch.full_like(logits, as_real))


def _descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


def learner_for(network: Network, settings: SctSettings, channels: int) -> Learner:
    if isinstance(network, pix2pix.Generator):
        return Pix2pixLearner(network, channels, settings.widths[0])
    return UNetLearner(network, settings.architecture)
