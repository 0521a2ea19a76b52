"""Runs a per-voxel function on chosen voxels, in batches that stay in the processor's cache."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def apply_where(
    function: Callable[[Tensor], Tensor], maps: Sequence[Tensor], where: Tensor, *, outputs: int, batch: int
) -> Tensor:
    """`function` takes (maps, voxels) to (outputs, voxels). The result is (outputs, ...), and 0 elsewhere."""
    flat = [each.reshape(-1) for each in maps]
    result = torch.zeros(outputs, where.numel(), device=where.device)
    for places in where.reshape(-1).nonzero().flatten().split(batch):
        values = function(torch.stack([each.index_select(0, places) for each in flat]))
        result.scatter_(1, places.expand_as(values), values)
    return result.view(outputs, *where.shape)
