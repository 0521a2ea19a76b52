"""The one training loop of the density networks."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from conversion.progress import Progress


def optimise(
    network: nn.Module,
    loss: Callable[[Tensor], Tensor],
    columns: Tensor,
    *,
    steps: int,
    batch: int,
    rate: float,
    stage: str,
    progress: Progress,
) -> None:
    """Adam on batches of (columns, voxels), with a rate that rises briefly and then dies away."""
    shuffled = columns[:, torch.randperm(columns.shape[1])]
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * min(20 * (step + 1) / steps, 1 - step / steps)
        start = int(torch.randint(max(1, columns.shape[1] - batch), ()))
        optimiser.zero_grad()
        loss(shuffled[:, start : start + batch]).backward()
        optimiser.step()
        progress(stage, (step + 1) / steps)
    network.requires_grad_(False)
