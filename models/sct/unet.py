"""The default network: a residual U-Net that gives HU and its own error in one pass."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

CONTEXT_SLICES = 5
HU_PER_UNIT = 500.0
_TYPICAL_ERROR_HU = 30.0


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)
        nn.init.zeros_(self.second.weight)

    def forward(self, features: Tensor) -> Tensor:
        return F.relu(self.second(F.relu(self.first(features), inplace=True)).add_(features), inplace=True)


class UNet(nn.Module):
    """`widths` are the channels at a half, a quarter, an eighth... of the input's resolution.

    Nothing runs at full resolution, where a convolution costs most: the head gives four pixels at a time.
    No layer normalises, so a voxel's value does not depend on how the volume is cropped or batched.
    """

    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.size_multiple = 2 ** len(widths)
        self.stem = nn.Conv2d(channels * CONTEXT_SLICES, widths[0], 4, stride=2, padding=1)
        self.down = nn.ModuleList(nn.Conv2d(a, b, 3, stride=2, padding=1) for a, b in pairwise(widths))
        self.encode = nn.ModuleList(_Residual(width) for width in widths[1:])
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.decode = nn.ModuleList(_Residual(width) for width in widths[:-1])
        self.head = nn.Conv2d(widths[0], 2 * 4, 3, padding=1)
        nn.init.zeros_(self.head.weight)

    def forward(self, mr: Tensor) -> tuple[Tensor, Tensor]:
        """HU and the log of its error in HU, each (n, rows, columns), from (n, planes, rows, columns)."""
        features = F.relu(self.stem((2 * mr - 1).contiguous(memory_format=torch.channels_last)))
        skips = []
        for down, encode in zip(self.down, self.encode, strict=True):
            skips.append(features)
            features = encode(F.relu(down(features), inplace=True))
        for narrow, decode in zip(self.narrow[::-1], self.decode[::-1], strict=True):
            features = decode(F.interpolate(narrow(features), scale_factor=2.0).add_(skips.pop()))
        value, log_error = F.pixel_shuffle(self.head(features), 2).float().unbind(1)
        return value * HU_PER_UNIT, log_error + torch.tensor(_TYPICAL_ERROR_HU).log()
