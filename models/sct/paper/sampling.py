"""Monte Carlo dropout over overlapping tiles."""

from collections.abc import Iterator
from itertools import product
from math import ceil

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from models.sct.networks import mixed_precision, with_context
from models.sct.paper.pix2pix import CONTEXT_SLICES, Generator, hu_from_unit

_SAMPLES_AT_ONCE = 10


def sample_tile(generator: Generator, mr: Tensor, masks: dict[int, Tensor]) -> Tensor:
    """What `generator` gives for one tile under each set of masks, with all that they share computed once.

    Dropout acts only in the decoder. So the encoder is shared, and, since a convolution is linear in its
    input channels, so is the half of every decoder layer that reads a skip connection.
    """
    levels = [F.relu(level) for level in generator.encode(mr)]
    innermost = generator.norm[0](generator.up[0](levels[0]))
    shared, kernels = {}, {}
    for layer in range(1, len(levels)):
        for_skip, kernels[layer] = generator.get_parameter(f"up.{layer}.weight").chunk(2)
        bias = generator.get_parameter(f"up.{layer}.bias")
        shared[layer] = F.conv_transpose2d(levels[layer], for_skip, bias, stride=2, padding=1)
    samples = []
    for start in range(0, len(masks[1]), _SAMPLES_AT_ONCE):
        features = innermost
        for layer, kernel in kernels.items():
            own = F.conv_transpose2d(F.relu(features), kernel, stride=2, padding=1)
            features = generator.norm[layer](own + shared[layer])
            if layer in masks:
                features = features * masks[layer][start : start + _SAMPLES_AT_ONCE]
        samples.append(features)
    return torch.cat(samples)


def tile_starts(length: int, tile: int) -> list[int]:
    """The fewest tiles that cover a length: one at each end, as in the paper, and more between if needed."""
    return [round(start) for start in np.linspace(0, length - tile, ceil(length / tile))]


def sample_slices(generator: Generator, channels: NDArray[np.float32], *, samples: int) -> Iterator[Tensor]:
    """Each slice's sub-sCTs in HU, (samples, rows, columns). One sample is one sub-model, in every tile."""
    device, tile = next(generator.parameters()).device, generator.tile
    masks = generator.dropout_masks(samples, torch.Generator().manual_seed(0))
    _, slices, rows, columns = channels.shape
    padding = ((0, 0), (0, 0), (0, max(tile - rows, 0)), (0, max(tile - columns, 0)))
    padded = torch.from_numpy(np.pad(channels, padding, mode="symmetric")).to(device)
    for index in range(slices):
        mr = with_context(padded, torch.tensor([index]), CONTEXT_SLICES)
        total, count = mr.new_zeros(samples, *mr.shape[2:]), mr.new_zeros(mr.shape[2:])
        for top, left in product(*(tile_starts(length, tile) for length in mr.shape[2:])):
            area = (..., slice(top, top + tile), slice(left, left + tile))
            with torch.no_grad(), mixed_precision(device):
                crop = mr[area].contiguous(memory_format=torch.channels_last)
                total[area] += hu_from_unit(sample_tile(generator, crop, masks)[:, CONTEXT_SLICES // 2])
            count[area] += 1
        yield (total / count)[:, :rows, :columns].cpu()
