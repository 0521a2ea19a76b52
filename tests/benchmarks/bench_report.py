"""The PDF report of a simulated density case, small and at full size."""

from dataclasses import replace

import numpy as np

from conversion.grid import as_vector
from conversion.terms import Role
from conversion.volume import Volume
from models.simulation.patient import simulate_patient
from models.simulation.scanner import write_phantom
from node.home import Home
from node.report.page import render_report
from tests.benchmarks.measure import Row, rhonode, timed
from tests.node.pipeline.patients import DENSITY_ROLES, process, scans

DIVISIONS = (2, 2, 10)


def rows(data, scratch):
    volumes = scans(simulate_patient(0, shape=(47, 256, 256), spacing_mm=(1.96, 1.96, 6.0)), DENSITY_ROLES)
    rhonode(scratch / "home", "calibrate", write_phantom(scratch / "phantom"))
    result = process(Home(scratch / "home"), volumes, scratch / "scans")
    yield report_row(result, volumes)
    volumes |= {role: divided(volumes[role]) for role in (Role.CT_LOW, Role.CT_HIGH)}
    maps = {quantity: divided(volume) for quantity, volume in result.maps.items()}
    yield report_row(replace(result, maps=maps), volumes)


def report_row(result, volumes):
    seconds, pdf = timed(
        lambda: render_report(result.summary, volumes, result.maps, result.registrations), repeats=3
    )
    size = " x ".join(map(str, volumes[Role.CT_HIGH].grid.shape[::-1]))
    return Row(f"The PDF report, {size}", seconds, note=f"{len(pdf) / 1e6:.1f} MB")


def divided(volume):
    """Each voxel as a block of smaller ones, which is quicker than processing a full-size case."""
    voxels, grid = np.kron(volume.voxels, np.ones(DIVISIONS[::-1], volume.voxels.dtype)), volume.grid
    spacing_mm = as_vector(np.divide(grid.spacing_mm, DIVISIONS))
    origin_mm = as_vector(grid.points_mm(np.divide(0.5, DIVISIONS) - 0.5))
    return Volume(voxels, replace(grid, shape=voxels.shape, spacing_mm=spacing_mm, origin_mm=origin_mm))
