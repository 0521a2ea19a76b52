"""Training voxels, from small simulated scenes seen by varied scanners through the real neighbourhood stage.

Every scene has its own materials, spectra, patient size, noise, calibration errors and MR faults.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from conversion.calibration.dual_energy import spectral_model
from conversion.calibration.spectral import MONOENERGETIC_KEV
from conversion.physics.material import ELECTRON_DENSITY_PER_G_CM3, SPR_PER_G_CM3, partial_densities
from conversion.physics.spectra import Beam, monoenergetic_response, plain_beam
from conversion.physics.stoichiometric import StoichiometricModel
from conversion.physics.tissues import REFERENCE_TISSUES
from models.density.denoise import Neighbourhood, smooth_between_slices, smooth_within_slices
from models.density.mixtures import Partials, ingredients, random_materials
from models.density.network import MrSignals

SCENES_PER_SCANNER = 50
_SHAPE = (3, 48, 48)
_MATERIALS = 4
_VOXELS_PER_SCENE = 200
_SPOILT_MR = 0.3


class Truth(NamedTuple):
    """`clean` is the 80 keV image with the scanner's systematic errors, but not its noise."""

    density_g_cm3: Tensor
    spr: Tensor
    clean: Tensor
    attenuation_per_density: Tensor
    fat_fraction: Tensor


class Voxels(NamedTuple):
    """Flat tensors of one length."""

    ct: Neighbourhood
    mr: MrSignals
    truth: Truth


def simulate_voxels(scanners: int, *, seed: int) -> Tensor:
    """(columns, voxels): `as_voxels` names the columns."""
    random = np.random.default_rng(seed)
    at_80_kev = 1000 * (partial_densities(REFERENCE_TISSUES) @ monoenergetic_response(MONOENERGETIC_KEV) - 1)
    k = StoichiometricModel.fit(REFERENCE_TISSUES, at_80_kev)
    return torch.cat([_scanner_voxels(random, k) for _ in range(scanners)], dim=1)


def as_voxels(columns: Tensor) -> Voxels:
    ct, mr, truth = columns.split([len(kind._fields) for kind in (Neighbourhood, MrSignals, Truth)])
    return Voxels(Neighbourhood(*ct), MrSignals(*mr), Truth(*truth))


def _scanner_voxels(random: np.random.Generator, k: StoichiometricModel) -> Tensor:
    partials, visible = random_materials(random, SCENES_PER_SCANNER * _MATERIALS)
    blur = random.uniform(0.6, 1.2)
    shares = _blurred(_layouts(random), blur)

    def paint(values: NDArray[np.float64]) -> Tensor:
        by_scene = torch.from_numpy(values).float().view(SCENES_PER_SCANNER, _MATERIALS)
        return torch.einsum("sm,smzyx->szyx", by_scene, shares)

    clean, noise = _scan_ct(random, partials, paint, blur)
    levels = noise.std(dim=(-3, -2, -1), keepdim=True) * _draw(random.lognormal(0, 0.15, SCENES_PER_SCANNER))
    pair = clean + noise
    smooth_between_slices(pair, levels.expand(-1, -1, _SHAPE[0], -1, -1))
    ct = smooth_within_slices(pair[:, :, 1], levels[:, :, 0])

    signals = _mr_signals(random, partials, visible)
    aligned = MrSignals(*(paint(signal)[:, 1] for signal in signals))
    density = paint(partials.sum(axis=1))[:, 1]
    attenuation = paint(partials @ k.response())[:, 1]
    truth = Truth(
        density,
        paint(partials @ SPR_PER_G_CM3)[:, 1],
        clean[0, :, 1],
        attenuation / density,
        aligned.fat_fraction,
    )
    columns = torch.stack([*ct, *_scan_mr(random, torch.stack(aligned)), *truth]).flatten(2)
    return columns[..., random.choice(columns.shape[2], _VOXELS_PER_SCENE, replace=False)].flatten(1)


def _draw(values: NDArray[np.float64]) -> Tensor:
    """One value for each scene, shaped to scale its voxels."""
    return torch.from_numpy(values).float().view(-1, 1, 1, 1)


def _white(random: np.random.Generator, *shape: int) -> Tensor:
    return torch.from_numpy(random.standard_normal(shape, dtype=np.float32))


def _smooth(random: np.random.Generator, channels: int, knots: int) -> Tensor:
    """(scenes, channels, rows, columns) fields of about unit size."""
    coarse = _white(random, SCENES_PER_SCANNER, channels, knots, knots)
    return F.interpolate(coarse, _SHAPE[1:], mode="bicubic", align_corners=True)


def _blurred(images: Tensor, sigma: float) -> Tensor:
    offsets = torch.arange(float(_SHAPE[1]))
    kernel = (-0.5 * ((offsets[:, None] - offsets) / sigma) ** 2).exp() * (
        (offsets[:, None] - offsets).abs() < 6
    )
    kernel /= kernel.sum(dim=1, keepdim=True)
    return kernel @ images @ kernel.T


def _layouts(random: np.random.Generator) -> Tensor:
    """Each material's share of each voxel: patches of any size, some with gradual borders."""
    knots = int(random.choice((2, 3, 3, 4, 7)))
    change = _smooth(random, _MATERIALS, knots) * _draw(random.exponential(0.05, SCENES_PER_SCANNER))
    middle = _smooth(random, _MATERIALS, knots)
    sharpness = _draw(random.choice((5.0, 300.0), SCENES_PER_SCANNER, p=(0.15, 0.85)))[..., None]
    scores = torch.stack([middle - change, middle, middle + change], dim=2) * sharpness
    return (scores - scores.amax(dim=1, keepdim=True)).clamp(min=-20).softmax(dim=1)


def _random_beams(random: np.random.Generator) -> tuple[Beam, Beam]:
    if random.random() < 0.8:
        base = plain_beam(120).filtered("Al", random.uniform(-2, 5))
        return base.filtered("Au", random.uniform(0.03, 0.07)), base.filtered("Sn", random.uniform(0.45, 0.8))
    return plain_beam(random.choice((80, 100))), plain_beam(140).filtered("Sn", random.uniform(0.1, 0.6))


def _scan_ct(
    random: np.random.Generator,
    partials: Partials,
    paint: Callable[[NDArray[np.float64]], Tensor],
    blur: float,
) -> tuple[Tensor, Tensor]:
    """The calibrated 80 keV image and excess without noise, and their noise."""
    count = SCENES_PER_SCANNER
    beams = _random_beams(random)
    excess = (partials @ (monoenergetic_response(MONOENERGETIC_KEV) - ELECTRON_DENSITY_PER_G_CM3)).clip(min=0)
    paths_mm = random.uniform(100, 480, count)
    # A calibration knows the hardening only roughly, and least well inside dense bone.
    roughness = random.lognormal(0, 0.5, count).repeat(_MATERIALS)
    true_paths_mm = paths_mm.repeat(_MATERIALS) + roughness * random.normal(0, 8 + 22 * excess)
    # Streaks between bones are about three times as strong in the low image.
    streaks_hu = _smooth(random, 1, 3) * _draw(random.exponential(2.0, count))
    offsets_hu = random.choice((0.4, 2.0), count, p=(0.8, 0.2))
    levels_hu = np.exp(random.uniform(np.log(3), np.log(30), count))
    shared = _draw(random.uniform(0, 0.7, count) * (random.random(count) < 0.2))
    grain = _blurred(_white(random, 3, count, *_SHAPE), 0.8 * blur)
    grain /= grain.std()

    clean_hu, noise_hu = [], []
    for beam, streak_share, own_grain in zip(beams, (1.0, 0.3), grain[:2], strict=True):
        own_paths_mm = (true_paths_mm + roughness * random.normal(0, 2 + 6 * excess)).clip(min=20)
        relative = paint((beam.response(own_paths_mm) * partials).sum(axis=1))
        clean_hu.append(
            relative * (1000 + _draw(random.normal(0, offsets_hu))) - 1000 + streak_share * streaks_hu
        )
        level_hu = _draw(levels_hu * random.uniform(0.85, 1.15, count))
        noise_hu.append(level_hu * ((1 - shared).sqrt() * own_grain + shared.sqrt() * grain[2]))

    def calibrated(low_hu: Tensor, high_hu: Tensor) -> Tensor:
        maps = spectral.decompose(low_hu.numpy(), high_hu.numpy(), paths_mm.reshape(-1, 1, 1, 1))
        return torch.from_numpy(np.stack([maps.monoenergetic, maps.excess]))

    spectral = spectral_model(*beams)
    return calibrated(*clean_hu), calibrated(*(noise - 1000 for noise in noise_hu))


def _mr_signals(
    random: np.random.Generator, partials: Partials, visible: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Stylised: signals follow water and lipid, with wide scatter for relaxation times that nobody knows."""
    water, protein, lipid, mineral = ingredients(partials)
    free = (
        visible * np.exp(-mineral * random.uniform(0, 3, len(water))) * random.lognormal(0, 0.25, len(water))
    )
    scatter = random.lognormal(0, ((0.15,), (0.15,), (0.8,)), (3, len(water)))
    stir = water * np.exp(-protein * random.uniform(0, 8, len(water))) + 0.03 * lipid
    return np.asarray(np.stack([water / 0.8, lipid / 0.8, stir / 0.4]) * free * scatter)


def _scan_mr(random: np.random.Generator, signals: Tensor) -> Tensor:
    """Adds gain, bias, leakage and noise to every scene, and a worse fault to some."""
    count = SCENES_PER_SCANNER
    bias = (0.3 * _smooth(random, 1, 2)).exp()
    images = _blurred(signals.transpose(0, 1), 0.7) * bias * _draw(random.lognormal(0, 0.2, count))
    images[:, 1:2] *= _draw(random.lognormal(0, 0.25, count))
    images[:, 2:] *= _draw(random.lognormal(0, 0.6, count))
    images[:, :2] = images[:, :2].lerp(images[:, :2].flip(1), _draw(random.uniform(0, 0.05, count)))
    faults = random.choice(5, count, p=(1 - _SPOILT_MR, *(_SPOILT_MR * np.array((0.5, 0.25, 0.15, 0.1)))))
    for scene, fault in enumerate(faults):
        shift = random.normal(0, 12 if fault == 1 else 0.7, 2).round().astype(int).tolist()
        images[scene] = images[scene].roll(shift, dims=(1, 2))
        if fault == 2:
            images[scene] = images[scene, [1, 0, 2]]
        elif fault == 3:
            images[scene] *= (0.8 * _smooth(random, 3, 3)[0]).exp()
    noise = _draw(random.uniform(0.005, 0.06, count) * np.where(faults == 4, 6, 1))
    real, imaginary = noise * _white(random, 2, *images.shape)
    return torch.hypot(images + real, imaginary).transpose(0, 1)
