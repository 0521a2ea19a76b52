"""Muon (Jordan et al. 2024): momentum whose step is made orthogonal, so that every direction learns."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from models.sct.networks import mixed_precision

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_MOMENTUM = 0.9
_WEIGHT_DECAY = 0.02


class Muon(torch.optim.Optimizer):
    """For convolution kernels, which torch's own Muon refuses."""

    def __init__(self, kernels: Iterable[nn.Parameter], *, rate: float) -> None:
        super().__init__(kernels, {"lr": rate})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for kernel in group["params"]:
                momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
                momentum.lerp_(kernel.grad, 1 - _MOMENTUM)
                direction = _orthogonalised(kernel.grad.lerp(momentum, _MOMENTUM).flatten(1))
                kernel.mul_(1 - group["lr"] * _WEIGHT_DECAY)
                kernel.sub_(direction.view(kernel.shape), alpha=group["lr"])


def _orthogonalised(matrix: Tensor) -> Tensor:
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    with mixed_precision(matrix.device):
        for _ in range(5):
            gram = matrix @ matrix.T
            matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix.float()
