"""Tables 2 and 4 of Chang et al. (2023), recomputed from their compositions."""

import csv

import numpy as np
import pytest

from conversion.physics.elements import ELEMENTS
from conversion.physics.material import WATER, Material
from conversion.physics.stopping import stopping_number

PAPER_EXCITATIONS_EV = {
    "H": 22.07,
    "C": 79.91,
    "N": 77.91,
    "O": 107.44,
    "Na": 168.4,
    "P": 199.39,
    "S": 203.4,
    "Ca": 258.11,
}
PAPER_SET = np.array([PAPER_EXCITATIONS_EV.get(symbol, 1.0) for symbol in ELEMENTS])


@pytest.fixture(params=range(7))
def phantom(data, request):
    row = list(csv.DictReader((data / "tables" / "seven-phantoms.csv").read_text().splitlines()))[
        request.param
    ]
    name = row.pop("material")
    figures = {column: float(text) for column, text in row.items()}
    composition = {symbol: figures[symbol] for symbol in PAPER_EXCITATIONS_EV}
    return Material(
        name=name, density_g_cm3=figures["density_measured_g_cm3"], composition=composition
    ), figures


def test_table_2_excitation_energies_reproduce(phantom):
    material, printed = phantom
    assert material.excitation_ev(PAPER_SET) == pytest.approx(printed["I_eV"], abs=0.06)


def test_table_4_effective_atomic_numbers_reproduce(phantom):
    material, printed = phantom
    assert material.effective_z(3.62) == pytest.approx(printed["z_3.62"], abs=0.002)
    assert material.effective_z(1.86) == pytest.approx(printed["z_1.86"], abs=0.002)


def test_table_4_reference_densities_reproduce(phantom):
    material, printed = phantom
    # Eq. 7: the density at which this composition has the measured stopping power.
    spr = material.electron_density * stopping_number(printed["I_eV"]) / stopping_number(75)
    density = material.density_g_cm3 * printed["rsp_measured"] / spr
    assert density == pytest.approx(printed["density_reference_g_cm3"], abs=0.0005)


def test_the_papers_excitation_energies_would_bias_spr_against_water_of_75_ev():
    water_ev = WATER.excitation_ev(PAPER_SET)
    assert water_ev == pytest.approx(78.3, abs=0.1)
    assert stopping_number(water_ev) / stopping_number(75) == pytest.approx(0.995, abs=0.001)
