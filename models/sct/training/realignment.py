"""Tightens a training pair by matching its CT to a half-trained network's sCT.

Two images in HU can be matched more finely than an MR and a CT. This is for training targets only:
a reference that had been moved towards the prediction would flatter it.
"""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from conversion.masks import grown, shrunk
from conversion.registration.deformable import covering_lattice
from conversion.registration.transform import Displacement, Registration
from models.sct.pairs import Pair
from models.sct.preprocessing import PreparedMr

# Knot spacing in mm, in-plane blur in pixels, steps, first step in mm.
_LEVELS = ((30.0, 5, 30, 0.5), (15.0, 3, 40, 0.2))
_POINTS = 15_000
# A softer field would swell or shrink each bone to the network's guess, and so confirm its mistakes.
_STIFFNESS = 3.0
_FAT_HU = -100


def realigned(pair: Pair, sct_hu: NDArray[np.int16]) -> Pair:
    grid, first = pair.mr.grid, pair.ct_from_mr
    lattice = covering_lattice(grid)
    nodes_mm = lattice.voxel_centres_mm
    places = torch.from_numpy((grid.indices(nodes_mm) + 0.5) / grid.shape[::-1] * 2 - 1).float()
    vectors_mm = (
        _sample(_residual_field_mm(pair, _with_mr_skin(sct_hu, pair.mr)), places[None])[0]
        .movedim(0, -1)
        .numpy()
    )
    # Joining the two deformations lets the CT be interpolated once, which keeps thin cortex sharp.
    if first.displacement is not None:
        vectors_mm = vectors_mm + first.displacement.at(nodes_mm + vectors_mm)
    joined = Registration(first.rigid, Displacement(vectors_mm.astype(np.float32), lattice))
    return Pair.warped(pair.scans, pair.mr, pair.scans.load_ct(), joined)


def _with_mr_skin(sct_hu: NDArray[np.int16], mr: PreparedMr) -> NDArray[np.int16]:
    """Fills the MR's outline with tissue, but for its outermost pixel, which is partly air.

    The first alignment tends to match the CT's skin to the bright fat and not to the dimmer dermis over it.
    A network that learnt from that would shave the body, and then confirm itself.
    """
    skin = shrunk(mr.body, 1) & ~shrunk(mr.body, 4) & mr.signal
    return np.where(skin, sct_hu.clip(_FAT_HU), sct_hu)


def _residual_field_mm(pair: Pair, sct_hu: NDArray[np.int16]) -> Tensor:
    """Where each part of the sCT lies in the aligned CT, (1, xyz, slices, rows, columns), coarsely."""
    random = torch.Generator().manual_seed(0)
    counts = torch.tensor(pair.mr.grid.shape[::-1])
    extent_mm = counts * torch.tensor(pair.mr.grid.spacing_mm)
    voxels = torch.from_numpy(grown(pair.mr.body, 4) & pair.covered).nonzero().flip(1)
    field_mm = torch.zeros(1, 3, 2, 2, 2)
    for knot_mm, blur, steps, step_mm in _LEVELS:
        moving, fixed = _comparable(pair.ct_hu, blur), _comparable(sct_hu, blur)
        knots = (extent_mm / knot_mm).ceil().int().flip(0).add(2).tolist()
        field_mm = F.interpolate(field_mm.detach(), knots, mode="trilinear").requires_grad_()
        optimiser = torch.optim.Adam([field_mm], step_mm)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.1, steps)
        for _ in range(steps):
            chosen = voxels[torch.randint(len(voxels), (_POINTS,), generator=random)]
            places = ((chosen + torch.rand(_POINTS, 3, generator=random)) / counts * 2 - 1)[None, None, None]
            shifts = _sample(field_mm, places).movedim(1, -1) * 2 / extent_mm
            mismatch = F.smooth_l1_loss(_sample(moving, places + shifts), _sample(fixed, places), beta=0.1)
            strain = torch.stack([(field_mm.diff(dim=axis) / knot_mm).square().mean() for axis in (2, 3, 4)])
            optimiser.zero_grad()
            (mismatch + _STIFFNESS * strain.sum()).backward()
            optimiser.step()
            schedule.step()
    return field_mm.detach()


def _comparable(hu: NDArray[np.int16], blur: int) -> Tensor:
    """Compresses air and bone, so that the edge between fat and muscle counts too."""
    compressed = torch.asinh(torch.from_numpy(hu)[None] / 150)
    return F.avg_pool2d(compressed, blur, 1, blur // 2, count_include_pad=False)[None]


def _sample(volume: Tensor, places: Tensor) -> Tensor:
    return F.grid_sample(volume, places, padding_mode="border", align_corners=False)
