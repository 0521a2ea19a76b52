"""The per-voxel ResNet of Chang et al. (2023): one-dimensional convolutions along a voxel's inputs.

The paper gives no head, so a linear one is added. Its layers shrink four inputs to none, so the DECT-only
variants are padded with zeros to the seven of the others.
"""

import torch.nn.functional as F
from torch import Tensor, nn

INPUTS = 7
_CHANNELS = (64, 128, 256)


class _ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.first = nn.Conv1d(inputs, outputs, kernel, stride=2, padding=1)
        self.second = nn.Conv1d(outputs, outputs, kernel, stride=2, padding=1)
        self.residual = nn.Conv1d(inputs, outputs, 1, stride=2)

    def forward(self, values: Tensor) -> Tensor:
        return F.relu(self.second(F.relu(self.first(values))) + self.residual(values))


class VoxelResNet(nn.Module):
    """Takes (inputs, voxels), scaled to -1..1, to each voxel's g/cm3."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = [
            nn.Conv1d(1, 64, 7, stride=2, padding=3),
            nn.ReLU(),
            nn.Conv1d(64, 64, 3),
            nn.ReLU(),
        ]
        for inputs, outputs in zip((64, *_CHANNELS[:-1]), _CHANNELS, strict=True):
            layers += [_ResidualBlock(inputs, outputs, 3), _ResidualBlock(outputs, outputs, 2)]
        self.layers = nn.Sequential(*layers, nn.Flatten(), nn.Linear(_CHANNELS[-1], 1))

    def forward(self, inputs: Tensor) -> Tensor:
        padded = F.pad(inputs.T, (0, INPUTS - len(inputs)))
        density: Tensor = self.layers(padded[:, None])[:, 0]
        return 1 + density
