"""sCT and its uncertainty from MR."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from conversion.masks import bounding_box, grown
from conversion.progress import Progress, no_progress
from conversion.terms import AIR_HU, DENSEST_HU, Quantity, Role
from conversion.volume import Volume
from models.bundle import Bundle
from models.sct.networks import Network, load_network, mixed_precision, with_context
from models.sct.paper.pix2pix import Generator
from models.sct.paper.sampling import sample_slices
from models.sct.preprocessing import PreparedMr, prepare_mr
from models.sct.settings import SctSettings
from models.sct.unet import CONTEXT_SLICES, UNet

# The MR's outline can miss dark bone under thin skin, so the network decides this far beyond it.
REACH_PIXELS = 7
# pix2pix cannot go below the paper's -600 HU, which stands for air.
_PIX2PIX_AIR_HU = -550
_MARGIN_PIXELS = 16
_PIXELS_AT_ONCE = 200_000
_STAGE = "predicting sCT"


@dataclass(frozen=True)
class SctPrediction:
    """`maps` hold int16 HU. `mr` is the input on their grid. `notes` belong in the provenance."""

    maps: dict[Quantity, Volume]
    mr: PreparedMr
    notes: tuple[str, ...] = ()


def predict_sct(
    bundle: Bundle, volumes: Mapping[Role, Volume], progress: Progress = no_progress
) -> SctPrediction:
    """An axial sCT with square pixels in the MR's frame of reference."""
    settings = SctSettings.from_card(bundle.card)
    progress("preparing MR", 0)
    return predict_prepared(
        load_network(bundle), settings, prepare_mr(volumes, bundle.card.roles, settings), progress
    )


def predict_prepared(
    network: Network, settings: SctSettings, mr: PreparedMr, progress: Progress = no_progress
) -> SctPrediction:
    if isinstance(network, Generator):
        return summarise_samples(sub_scts(network, settings, mr, progress), mr)
    hu, error_hu = _one_pass(network, settings, mr, progress)
    return _prediction(hu, error_hu, mr)


def sub_scts(
    generator: Generator, settings: SctSettings, mr: PreparedMr, progress: Progress = no_progress
) -> NDArray[np.int16]:
    """pix2pix's dropout samples in HU, (samples, slices, rows, columns), with real air."""
    samples = np.empty((settings.dropout_samples, *mr.grid.shape), np.int16)
    for index, hu in enumerate(sample_slices(generator, mr.channels, samples=len(samples))):
        samples[:, index] = hu.round().where(hu > _PIX2PIX_AIR_HU, AIR_HU)
        progress(_STAGE, (index + 1) / mr.grid.shape[0])
    samples[:, ~grown(mr.body, REACH_PIXELS)] = AIR_HU
    return samples


def summarise_samples(samples: NDArray[np.int16], mr: PreparedMr) -> SctPrediction:
    by_slice = samples.swapaxes(0, 1)
    hu = np.stack([values.mean(axis=0).round().astype(np.int16) for values in by_slice])
    spread_hu = np.stack([values.std(axis=0).round().astype(np.int16) for values in by_slice])
    note = "The uncertainty map is pix2pix's dropout spread, which is far smaller than its error."
    return _prediction(hu, spread_hu, mr, note)


def _prediction(
    hu: NDArray[np.int16], error_hu: NDArray[np.int16], mr: PreparedMr, *notes: str
) -> SctPrediction:
    maps = {Quantity.SCT: Volume(hu, mr.grid), Quantity.SCT_UNCERTAINTY: Volume(error_hu, mr.grid)}
    return SctPrediction(maps, mr, notes)


def _one_pass(
    network: UNet, settings: SctSettings, mr: PreparedMr, progress: Progress
) -> tuple[NDArray[np.int16], NDArray[np.int16]]:
    """Whole slices, so there are no seams, but only the box that holds the body."""
    inside = grown(mr.body, REACH_PIXELS)
    _, rows, columns = bounding_box(inside)
    device = next(network.parameters()).device
    framed = torch.from_numpy(_framed(mr.channels, rows, columns, network.size_multiple))
    box = (
        slice(None),
        *(slice(_MARGIN_PIXELS, _MARGIN_PIXELS + span.stop - span.start) for span in (rows, columns)),
    )
    hu, error_hu = np.zeros((2, *mr.grid.shape), np.int16)
    for slab in mr.grid.slabs(max(1, _PIXELS_AT_ONCE // framed[0, 0].numel())):
        batch = with_context(framed, torch.arange(slab.start, slab.stop), CONTEXT_SLICES).to(device)
        with torch.inference_mode(), mixed_precision(device):
            value, log_error = network(batch)
        error = settings.error.gain * (settings.error.power * log_error[box]).exp()
        hu[slab, rows, columns] = value[box].clamp(AIR_HU, DENSEST_HU).round().cpu()
        error_hu[slab, rows, columns] = error.clamp(1, DENSEST_HU).round().cpu()
        progress(_STAGE, slab.stop / mr.grid.shape[0])
    return np.where(inside, hu, np.int16(AIR_HU)), error_hu * inside


def _framed(channels: NDArray[np.float32], rows: slice, columns: slice, multiple: int) -> NDArray[np.float32]:
    """The box with a margin, mirrored beyond the field of view so that a cut is not taken for skin."""
    taken, mirrored = [slice(None)] * 2, [(0, 0)] * 2
    for span, length in zip((rows, columns), channels.shape[2:], strict=True):
        start, stop = span.start - _MARGIN_PIXELS, span.stop + _MARGIN_PIXELS
        stop += (start - stop) % multiple
        taken.append(slice(max(start, 0), stop))
        mirrored.append((max(-start, 0), max(stop - length, 0)))
    return np.pad(channels[tuple(taken)], mirrored, mode="symmetric")
