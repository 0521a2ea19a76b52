"""No check may fire on a clean patient. RHONODE_CLEAN_PATIENTS=20 gives the documented run."""

import os

import numpy as np
import pytest

from conversion.terms import Quantity
from models.simulation.patient import simulate_patient
from tests.node.pipeline.patients import DENSITY_ROLES, SCT_ROLES, failed, process, scans

SEEDS = range(300, 300 + int(os.environ.get("RHONODE_CLEAN_PATIENTS", "1")))


@pytest.mark.parametrize("seed", SEEDS)
def test_density_passes_and_is_near_the_truth(home, tmp_path, seed):
    patient = simulate_patient(seed)
    result = process(home, scans(patient, DENSITY_ROLES), tmp_path)
    assert not failed(result)
    density = result.maps[Quantity.DENSITY]
    assert density.grid.matches(patient.grid)
    assert np.mean(abs(density.voxels / 1000 + 1 - patient.density.voxels)[patient.body]) < 0.015


@pytest.mark.parametrize("seed", SEEDS)
def test_sct_passes_beside_the_ct(home, tmp_path, seed):
    result = process(home, scans(simulate_patient(seed), SCT_ROLES), tmp_path)
    assert not failed(result)
    assert any(spot.difference_mm is not None for spot in result.summary.range_map.spots)
