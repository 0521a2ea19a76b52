"""Boxes of stopping-power ratio for a beam along +x, which is gantry 270."""

import numpy as np

from conversion.grid import Grid
from conversion.protons.beam import Beam
from conversion.protons.medium import Medium
from conversion.protons.ranges import spot_ranges
from conversion.volume import Volume


def box(*inserts, length_mm=400, width_mm=60, bulk=1.0, voxel_mm=(1.0, 1.0, 3.0)):
    """From x = 0 to its length. Each insert is (ratio, (from x, to x), (from y, to y))."""
    counts = np.round(np.divide((length_mm, width_mm, width_mm), voxel_mm)).astype(int)
    origin_mm = np.multiply(voxel_mm, 0.5) - (0, width_mm / 2, width_mm / 2)
    x, y = (origin_mm[axis] + voxel_mm[axis] * np.arange(counts[axis]) for axis in (0, 1))
    voxels = np.full(counts[::-1], bulk, np.float32)
    for ratio, depths_mm, sides_mm in inserts:
        across = (y > sides_mm[0]) & (y < sides_mm[1])
        voxels[:, across[:, None] & (x > depths_mm[0]) & (x < depths_mm[1])] = ratio
    return Volume(voxels, Grid(voxels.shape, voxel_mm, tuple(origin_mm)))


def slab(ratio, start_mm, stop_mm):
    return ratio, (start_mm, stop_mm), (-np.inf, np.inf)


def one_spot(volume, **beam):
    return spot_ranges(Medium.from_spr(volume), Beam(**{"spots_per_side": 1} | beam))


def geant4_spot(table, name, **shape):
    case = table["cases"][name]
    ratios = {key: material["bethe_rsp_150MeV_vs_water75"] for key, material in table["materials"].items()}
    inserts = [(ratios[insert["material"]], insert["z_mm"], insert["x_mm"]) for insert in case["inserts"]]
    return one_spot(box(*inserts, bulk=ratios[case["bulk"]], **shape), energy_mev=case["energy_MeV"])
