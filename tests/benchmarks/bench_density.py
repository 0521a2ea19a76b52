"""Density on a full-size case beside the paper's ResNet on every voxel, then training."""

from dataclasses import replace
from math import prod

import torch

from conversion.calibration.dual_energy import fit_dual_energy
from conversion.calibration.phantom import PhantomScan
from conversion.dicom.patterns import load_patterns
from conversion.registration.align import register
from conversion.terms import Role
from conversion.volume import Volume
from models.bundle import SHIPPED_MODELS, open_bundle
from models.density.architectures import CT_ROLES, MR_ROLES
from models.density.inference import predict_density
from models.density.resnet import INPUTS, VoxelResNet
from models.density.tissue_training import train_tissue_model
from models.simulation.patient import simulate_patient
from tests.benchmarks.measure import Row, timed

SHAPE = (470, 512, 512)
REPEATS = 5
TRAINING_STEPS = 600


def calibrate(data):
    folders = sorted((data / "twinbeam-simulated").glob("calibration-*"))
    return fit_dual_energy([PhantomScan.from_folder(folder, load_patterns()) for folder in folders])


def full_size_case():
    """A simulated pelvis on its couch. Slices repeat, which is quicker to make and no quicker to run."""
    patient = simulate_patient(0, shape=(SHAPE[0] // REPEATS, *SHAPE[1:]), spacing_mm=(0.98, 0.98, 3.0))
    volumes = {role: patient.scan(role) for role in (*CT_ROLES, *MR_ROLES)}
    registration = register(volumes[Role.CT_HIGH], [volumes[role] for role in MR_ROLES], same_frame=False)
    x_mm, y_mm, z_mm = patient.grid.origin_mm
    grid = replace(
        patient.grid, shape=SHAPE, spacing_mm=(0.98, 0.98, 0.6), origin_mm=(x_mm, y_mm, z_mm - 1.2)
    )
    volumes |= {role: Volume(volumes[role].voxels.repeat(REPEATS, axis=0), grid) for role in CT_ROLES}
    return volumes, dict.fromkeys(MR_ROLES, registration)


@torch.inference_mode()
def resnet_seconds():
    """On every voxel of the case, extrapolated from one slice at the quickest batch size."""
    network, inputs = VoxelResNet(), torch.rand(INPUTS, prod(SHAPE[1:]))
    _, batch = min(
        (timed(lambda size=size: network(inputs[:, :size]), repeats=3)[0] / size, size)
        for size in (512, 2048, 8192)
    )
    return SHAPE[0] * timed(lambda: [network(part) for part in inputs.split(batch, dim=1)])[0]


def rows(data, scratch):
    calibration = calibrate(data)
    volumes, mr_from_ct = full_size_case()
    bundle = open_bundle(SHIPPED_MODELS / "tissue-mr-de")
    seconds, prediction = timed(lambda: predict_density(bundle, volumes, calibration, mr_from_ct))
    note = f"MR served {prediction.mr_coverage - prediction.mr_rejected:.0%} of the body"
    peer = "the paper's ResNet on every voxel, extrapolated"
    yield Row("Density, SPR and uncertainty, 512 x 512 x 470", seconds, peer, resnet_seconds(), 100, note)

    seconds, _ = timed(lambda: train_tissue_model("timed", with_mr=False, steps=TRAINING_STEPS))
    yield Row("One density training step, with its share of simulation", seconds / TRAINING_STEPS)
