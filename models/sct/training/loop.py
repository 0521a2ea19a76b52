"""The training loop, which can be stopped at any moment and resumed."""

import time
from collections.abc import Sequence
from copy import deepcopy

import torch
from torch import Tensor

from conversion.progress import Progress
from conversion.terms import Quantity
from models.sct.inference import predict_prepared
from models.sct.pairs import Pair
from models.sct.settings import SctSettings
from models.sct.training.checkpoint import Checkpoint
from models.sct.training.learners import Learner
from models.sct.training.patches import PatchSampler
from models.sct.training.realignment import realigned

_SAVE_EVERY_S = 60.0
# Until then the network is a worse guide than the first alignment.
_FIRST_REALIGNMENT_STEP = 200


def fit(
    learner: Learner,
    pairs: Sequence[Pair],
    settings: SctSettings,
    *,
    steps: int,
    rate: float,
    checkpoint: Checkpoint,
    progress: Progress,
) -> float:
    """Trains the learner's network, and gives the CPU time that took in seconds, over all sittings."""
    first_step, guide, spent_s = checkpoint.restore(learner)
    started_s, saved_s = time.process_time() - spent_s, time.monotonic()
    realign_steps = {
        step for share in learner.realign_at if (step := round(share * steps)) >= _FIRST_REALIGNMENT_STEP
    }
    sampler = _sampler(learner, pairs, settings, guide, progress)
    error_hu = None
    for step in range(first_step, steps):
        if step in realign_steps:
            guide = deepcopy(learner.network.state_dict())
            sampler = _sampler(learner, pairs, settings, guide, progress)
        # pix2pix's dropout draws from torch's own generator.
        torch.manual_seed(step)
        latest_hu = learner.learn(sampler.draw(step), rate * learner.rate_factor((step + 0.5) / steps))
        error_hu = latest_hu if error_hu is None else 0.98 * error_hu + 0.02 * latest_hu
        if time.monotonic() - saved_s >= _SAVE_EVERY_S or step + 1 == steps:
            checkpoint.save(learner, step + 1, guide, time.process_time() - started_s)
            saved_s = time.monotonic()
        progress(f"training, {error_hu:.0f} HU off", (step + 1) / steps)
    return time.process_time() - started_s


def _sampler(
    learner: Learner,
    pairs: Sequence[Pair],
    settings: SctSettings,
    guide: dict[str, Tensor],
    progress: Progress,
) -> PatchSampler:
    """Each realignment starts from the first alignment, so that the targets cannot drift."""
    if not guide:
        return PatchSampler(pairs, learner.patch_shape)
    network = deepcopy(learner.network)
    network.load_state_dict(guide)
    tightened: list[Pair] = []
    for pair in pairs:
        progress("tightening the alignment", len(tightened) / len(pairs))
        tightened.append(
            realigned(pair, predict_prepared(network, settings, pair.mr).maps[Quantity.SCT].voxels)
        )
    return PatchSampler(tightened, learner.patch_shape)
