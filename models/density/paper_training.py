"""Trains the models of Chang et al. (2023) on the voxels of a site's phantom inserts."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from conversion.calibration.documents import DualEnergyCalibration
from conversion.errors import InputError
from conversion.physics.empirical import LEAST_ELECTRON_DENSITY, empirical_density
from conversion.progress import Progress, no_progress
from conversion.terms import Product
from models.card import ModelCard, Scope
from models.density.architectures import CT_ROLES, EMPIRICAL, MR_ROLES, RESNET, SCANNER_MAP_ROLES, Variant
from models.density.losses import density_loss, physics_loss, total_loss
from models.density.mr import AlignedMr
from models.density.optimise import optimise
from models.density.paper_models import CT_INPUTS, RMS_ERROR, ScaledResNet, ct_inputs
from models.density.phantom_case import PhantomCase
from models.density.slab import read_slab

STEPS = 1000
_BATCH = 256
_RATE = 1e-3
_MOST_SLICES = 24
# The last rows of the training voxels: two of the inputs, then the two truths.
_ELECTRON_DENSITY, _MONOENERGETIC, _DENSITY, _ATTENUATION = -4, -3, -2, -1


def train_paper_model(
    name: str,
    variant: Variant,
    cases: Sequence[tuple[PhantomCase, DualEnergyCalibration]],
    *,
    simulated: bool,
    steps: int = STEPS,
    progress: Progress = no_progress,
) -> tuple[ModelCard, dict[str, Tensor]]:
    """The model takes the scanner's own electron density and 80 keV maps if the cases hold them."""
    columns = torch.cat([_insert_voxels(*each, variant.with_mr) for each in cases], dim=1)
    protocols = " and ".join(dict.fromkeys(str(calibration.protocol) for _, calibration in cases))
    materials = sorted({insert.material.name for case, _ in cases for insert in case.scan.placement.inserts})
    if variant is Variant.EMPIRICAL:
        weights, errors = _fit_line(columns)
    else:
        delta = 1.0 if variant in (Variant.PRN_DE, Variant.PRN_MR_DE) else 0.0
        inputs = {"ct": columns[-CT_INPUTS - 2 :], **({"mr": columns} if variant.with_mr else {})}
        networks = {key: _fit_resnet(rows, delta, steps, progress) for key, rows in inputs.items()}
        weights = nn.ModuleDict(networks).state_dict()
        sample = columns[:, :: max(1, columns.shape[1] // 4000)]
        errors = networks["mr" if variant.with_mr else "ct"](sample[:_DENSITY]) - sample[_DENSITY]
    scanner_maps = (role for role in SCANNER_MAP_ROLES if role in cases[0][0].volumes)
    card = ModelCard(
        name=name,
        product=Product.DENSITY,
        architecture=EMPIRICAL if variant is Variant.EMPIRICAL else RESNET,
        roles=(*CT_ROLES, *scanner_maps, *(MR_ROLES if variant.with_mr else ())),
        trained_on=(
            f"{variant} of Chang et al. (2023), on {columns.shape[1]:,} voxels of phantom inserts "
            f"({', '.join(materials)}) scanned with {protocols}. It knows no other material."
        ),
        simulated=simulated,
        scope=Scope(anatomy="materials like those of its phantoms"),
        settings={
            "variant": variant,
            "steps": steps,
            "materials": materials,
        },
        figures={RMS_ERROR: round(float(errors.square().mean().sqrt()), 4)},
    )
    return card, weights


def _insert_voxels(case: PhantomCase, calibration: DualEnergyCalibration, with_mr: bool) -> Tensor:
    """(inputs and the two truths, voxels), from the cores of the inserts."""
    placement = case.scan.placement
    mr = AlignedMr.of(case.volumes, case.mr_from_ct) if with_mr else None
    cores = [placement.core(number) for number in range(len(placement.inserts))]
    columns = []
    for index in placement.slices[:: -(-len(placement.slices) // _MOST_SLICES)].tolist():
        slab = read_slab(case.volumes, calibration, (slice(index, index + 1), slice(None), slice(None)))
        signals, covered = mr.on(slab.grid) if mr else ((), torch.ones(slab.grid.shape, dtype=torch.bool))
        images = torch.stack([*signals, *ct_inputs(slab)])[:, 0]
        for insert, (slices, rows, across) in zip(placement.inserts, cores, strict=True):
            chosen = (slices == index) & covered[0].numpy()[rows, across]
            inputs = images[:, rows[chosen], across[chosen]]
            truth = torch.tensor(
                [[insert.material.density_g_cm3], [calibration.k.attenuation_per_density(insert.material)]]
            )
            columns.append(torch.cat([inputs, truth.expand(-1, inputs.shape[1])]))
    voxels = torch.cat(columns, dim=1)
    if not voxels.shape[1]:
        raise InputError(
            f"{case.scan.label}: the MR covers none of the inserts. Scan the same part of the phantom."
        )
    return voxels


def _fit_line(columns: Tensor) -> tuple[dict[str, Tensor], Tensor]:
    """Through the materials' means: a fit to single voxels would be flattened by their noise."""
    electron, density = columns[_ELECTRON_DENSITY].numpy(), columns[_DENSITY].numpy()
    means = np.array([(electron[density == each].mean(), each) for each in np.unique(density)])
    means = means[means[:, 0] >= LEAST_ELECTRON_DENSITY]
    if len(means) < 2:
        raise InputError(f"Eq. 8 needs two inserts denser than lung, and there are {len(means)}. Add more.")
    slope, intercept = np.polyfit(means[:, 0], means[:, 1], 1).tolist()
    errors = empirical_density(electron, intercept=intercept, slope=slope) - density
    return {"line": torch.tensor([intercept, slope])}, torch.from_numpy(errors)


def _fit_resnet(columns: Tensor, delta: float, steps: int, progress: Progress) -> ScaledResNet:
    def loss(batch: Tensor) -> Tensor:
        density = network(batch[:_DENSITY])
        of_physics = physics_loss(density, batch[_ATTENUATION], batch[_MONOENERGETIC])
        return total_loss(density_loss(density, batch[_DENSITY]), of_physics, delta)

    inputs = columns[:_DENSITY]
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = ScaledResNet(len(inputs))
        network.ranges.copy_(torch.stack(inputs.aminmax(dim=1, keepdim=True)))
        stage = f"ResNet of {len(inputs)} inputs"
        optimise(
            network, loss, columns, steps=steps, batch=_BATCH, rate=_RATE, stage=stage, progress=progress
        )
    return network
