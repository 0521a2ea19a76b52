"""A toy limb, small enough to train on in a second or two."""

import numpy as np
from scipy import ndimage

from conversion.dicom.folders import find_stacks
from conversion.dicom.patterns import load_patterns
from conversion.grid import Grid
from conversion.terms import Role
from conversion.volume import Volume
from models.sct.architectures import Architecture
from models.sct.settings import SctSettings
from models.simulation.scanner import write_scans

GRID = Grid((12, 64, 72), (1.5, 1.5, 4.0))
SETTINGS = SctSettings(architecture=Architecture.SMALL, widths=(8, 8), pixel_mm=1.5, slice_mm=4.0)
AIR, FAT, MUSCLE, BONE = range(4)
VALUES = {
    Role.CT: (-1000, -100, 50, 1200),
    Role.MR_T1: (0, 1000, 300, 30),
    Role.MR_DIXON_WATER: (0, 60, 800, 30),
    Role.MR_DIXON_FAT: (0, 1000, 50, 30),
}


def tissues(seed=0):
    random = np.random.default_rng(seed)
    z, y, x = np.indices(GRID.shape)
    skin = np.hypot((x - 36) / 1.1, y - 32) + z / 4
    bone = np.hypot(x - random.uniform(28, 34) - z / 2, y - random.uniform(28, 36))
    streaks = ndimage.gaussian_filter(random.normal(size=GRID.shape), (1, 2, 2)) > 0.08
    return np.select([bone < 3, bone < 7, (skin < 21) & ~streaks, skin < 28], [FAT, BONE, MUSCLE, FAT], AIR)


def limb(role=Role.MR_T1, seed=0):
    values = ndimage.gaussian_filter(np.take(VALUES[role], tissues(seed)).astype(float), (0, 0.6, 0.6))
    noisy = values + np.random.default_rng(seed).normal(0, 5, GRID.shape)
    return Volume((abs(noisy) if role.is_mr else noisy).round().astype(np.int16), GRID)


def write_limbs(folder, seeds, roles=(Role.MR_T1, Role.CT)):
    """Adds one patient for each seed, and gives the stacks of the whole folder."""
    for seed in seeds:
        write_scans({role: limb(role, seed) for role in roles}, folder / str(seed), patient_id=f"LIMB-{seed}")
    return find_stacks([folder], load_patterns())
