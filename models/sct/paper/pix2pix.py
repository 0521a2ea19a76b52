"""pix2pix (Isola et al. 2017) with its default layers. Images are three slices, scaled to -1..1."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

CONTEXT_SLICES = 3
LOWEST_HU, HIGHEST_HU = -600.0, 1400.0
DROPOUT_RATE = 0.5
# Counted from the innermost decoder layer.
DROPOUT_LAYERS = range(1, 4)


def unit_from_hu(hu: Tensor) -> Tensor:
    return (hu.clamp(LOWEST_HU, HIGHEST_HU) - LOWEST_HU) / (HIGHEST_HU - LOWEST_HU) * 2 - 1


def hu_from_unit(unit: Tensor) -> Tensor:
    return (unit.float() + 1) / 2 * (HIGHEST_HU - LOWEST_HU) + LOWEST_HU


def _norm(width: int, *, wanted: bool = True) -> nn.Module:
    # pix2pix normalises each image by its own statistics, in use as in training, where the batch is one.
    return nn.GroupNorm(width, width) if wanted else nn.Identity()


def _initialise(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            nn.init.normal_(layer.weight, std=0.02)


class Generator(nn.Module):
    """A U-Net that halves a tile once for each of `widths`, down to a single pixel."""

    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.tile = 2 ** len(widths)
        inner = range(1, len(widths) - 1)
        self.encoder = nn.ModuleList(
            nn.Sequential(nn.Conv2d(a, b, 4, 2, 1), _norm(b, wanted=level in inner))
            for level, (a, b) in enumerate(pairwise([channels * CONTEXT_SLICES, *widths]))
        )
        outputs = [*widths[-2::-1], CONTEXT_SLICES]
        inputs = [widths[-1], *(2 * width for width in outputs[:-1])]
        self.up = nn.ModuleList(
            nn.ConvTranspose2d(a, b, 4, 2, 1) for a, b in zip(inputs, outputs, strict=True)
        )
        self.norm = nn.ModuleList([*(_norm(width) for width in outputs[:-1]), nn.Tanh()])
        _initialise(self)

    def encode(self, mr: Tensor) -> list[Tensor]:
        """Each level's features, innermost first, from MR in 0..1."""
        levels = [self.encoder[0](2 * mr - 1)]
        for layer in self.encoder[1:]:
            levels.append(layer(F.leaky_relu(levels[-1], 0.2)))
        return levels[::-1]

    def dropout_masks(self, samples: int, random: torch.Generator | None = None) -> dict[int, Tensor]:
        """The factor on each decoder layer's output, (samples, width, side, side)."""
        masks = {}
        for layer in DROPOUT_LAYERS:
            shape = (samples, self.get_parameter(f"up.{layer}.bias").numel(), 2 << layer, 2 << layer)
            kept = torch.rand(shape, generator=random) >= DROPOUT_RATE
            masks[layer] = kept.to(next(self.parameters()).device) / (1 - DROPOUT_RATE)
        return masks

    def forward(self, mr: Tensor, masks: dict[int, Tensor]) -> Tensor:
        levels = self.encode(mr)
        features = levels[0]
        for layer, (up, norm) in enumerate(zip(self.up, self.norm, strict=True)):
            if layer:
                features = torch.cat([levels[layer], features], dim=1)
            features = norm(up(F.relu(features)))
            if layer in masks:
                features = features * masks[layer]
        return features


def patch_discriminator(channels: int, width: int) -> nn.Module:
    """The 70 x 70 PatchGAN, which judges MR and CT stacked together."""
    layers: list[nn.Module] = []
    widths = [(channels + 1) * CONTEXT_SLICES, width, 2 * width, 4 * width, 8 * width]
    for level, (a, b) in enumerate(pairwise(widths)):
        layers += [
            nn.Conv2d(a, b, 4, 2 if level < 3 else 1, 1),
            _norm(b, wanted=level > 0),
            nn.LeakyReLU(0.2),
        ]
    network = nn.Sequential(*layers, nn.Conv2d(widths[-1], 1, 4, 1, 1))
    _initialise(network)
    return network
