"""sCT with uncertainty on a whole pelvis of the paper's size, beside the paper's plain recipe."""

import numpy as np
import torch

from conversion.body import mr_body
from conversion.grid import Grid, as_vector
from conversion.images import read_image
from conversion.terms import Role
from conversion.volume import Volume
from models.bundle import SHIPPED_MODELS, open_bundle
from models.sct.architectures import WIDTHS, Architecture
from models.sct.inference import predict_sct
from models.sct.networks import load_network
from models.sct.paper.pix2pix import Generator
from models.sct.paper.preprocessing import corrected
from models.sct.paper.sampling import sample_slices
from models.sct.settings import SctSettings
from models.sct.training.learners import learner_for
from models.sct.training.patches import Patches
from tests.benchmarks.measure import Row, timed

SHAPE, SPACING_MM = (88, 376, 500), (0.875, 0.875, 2.5)
TILES, SAMPLES = 4, 50
LIMB = SHIPPED_MODELS / "t1-limb"


def pelvis(data):
    scan = read_image(data / "mr-as-scanned" / "STS_003")
    origin_mm = scan.grid.centre_mm - np.multiply(SHAPE[::-1], SPACING_MM) / 2
    return scan.resampled(Grid(SHAPE, SPACING_MM, as_vector(origin_mm)), outside=0)


@torch.no_grad()
def paper_seconds(mr):
    """The plain recipe, and the same with the samples' shared work done once. Both are extrapolated."""
    slab = mr.slab(slice(33, 55))
    slab = Volume(np.divide(slab.voxels, slab.voxels.max(), dtype=np.float32), slab.grid)
    preprocessing_s = timed(lambda: corrected(slab, mr_body(slab)))[0] * SHAPE[0] / slab.grid.shape[0]
    generator = Generator(1, WIDTHS[Architecture.PIX2PIX])
    tile = torch.from_numpy(slab.voxels[None, :3, :256, :256].copy())
    tile_s, _ = timed(lambda: generator(tile, generator.dropout_masks(1)), repeats=3 * TILES * 3)
    generator.to(memory_format=torch.channels_last)
    slice_s, _ = timed(lambda: list(sample_slices(generator, slab.voxels[None, :1], samples=SAMPLES)))
    return preprocessing_s + SHAPE[0] * TILES * SAMPLES * tile_s, preprocessing_s + SHAPE[0] * slice_s


def step_seconds():
    bundle = open_bundle(LIMB)
    learner = learner_for(load_network(bundle), SctSettings.from_card(bundle.card), 1)
    shape = learner.patch_shape
    planes = torch.rand(shape.count, shape.mr_slices + 2, shape.pixels, shape.pixels)
    patches = Patches(*planes.split([shape.mr_slices, 1, 1], dim=1))
    return timed(lambda: learner.learn(patches, 0.1), repeats=20)[0]


def rows(data, scratch):
    mr = pelvis(data)
    seconds, _ = timed(lambda: predict_sct(open_bundle(LIMB), {Role.MR_T1: mr}), repeats=3)
    plain_s, shared_s = paper_seconds(mr)
    peer = "the paper's plain recipe, extrapolated"
    yield Row("sCT with uncertainty, 500 x 376 x 88", seconds, peer, plain_s, 200)
    yield Row("pix2pix with 50 samples, the same size, extrapolated", shared_s, peer, plain_s)
    yield Row("One sCT training step", step_seconds())
