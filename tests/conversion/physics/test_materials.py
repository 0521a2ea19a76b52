import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conversion.physics.empirical import empirical_density
from conversion.physics.hardening import mean_path_mm
from conversion.physics.material import WATER, Material, partial_densities
from conversion.physics.spectra import TWIN_BEAM_HIGH, TWIN_BEAM_LOW, monoenergetic_response
from conversion.physics.stoichiometric import StoichiometricModel
from conversion.physics.stopping import stopping_number
from conversion.physics.tissues import ADIPOSE, CORTICAL_BONE, REFERENCE_TISSUES

tissues = st.sampled_from(REFERENCE_TISSUES)
PAPER_K = StoichiometricModel(k_photoelectric=9.094e-6, k_coherent=1.064e-3, k_incoherent=5.988e-1)


def test_water_is_the_unit_of_everything():
    assert (WATER.electron_density, WATER.spr) == pytest.approx((1, 1))
    assert WATER.excitation_ev() == pytest.approx(75, abs=0.5)
    assert (WATER.effective_z(3.62), WATER.effective_z(1.86)) == pytest.approx((7.522, 7.115), abs=0.001)
    assert (TWIN_BEAM_LOW.ct_number(WATER, 200), PAPER_K.ct_number(WATER)) == pytest.approx((0, 0), abs=1e-6)


def test_reference_tissues_are_the_published_ones(data):
    rows = list(csv.DictReader((data / "tables" / "reference-tissues.csv").read_text().splitlines()))
    for tissue, row in zip(REFERENCE_TISSUES, rows, strict=True):
        published = {
            column: float(text) for column, text in row.items() if column != "tissue" and float(text)
        }
        assert {"density_g_cm3": tissue.density_g_cm3, **tissue.composition} == published


@given(tissues, tissues, st.floats(0.01, 0.99))
def test_a_mixture_has_the_mean_stopping_power_of_its_parts(first, second, share):
    mixture = Material.mixture("mixture", [(first, share), (second, 1 - share)])
    assert mixture.spr == pytest.approx(share * first.spr + (1 - share) * second.spr)


@given(tissues)
def test_the_stopping_power_is_equation_7_as_printed(tissue):
    per_electron = stopping_number(tissue.excitation_ev()) / stopping_number(WATER.excitation_ev())
    assert tissue.spr == pytest.approx(tissue.electron_density * per_electron)


@given(tissues)
def test_the_stoichiometric_model_is_equation_4_as_printed(tissue):
    def cross_section(material):
        return (
            9.094e-6 * material.effective_z(3.62) ** 3.62
            + 1.064e-3 * material.effective_z(1.86) ** 1.86
            + 0.5988
        )

    printed = 1000 * (tissue.electron_density * cross_section(tissue) / cross_section(WATER) - 1)
    assert PAPER_K.ct_number(tissue) == pytest.approx(printed)


def test_fitted_k_predict_tabulated_attenuation_at_80_kev():
    hu = 1000 * (partial_densities(REFERENCE_TISSUES) @ monoenergetic_response(80) - 1)
    k = StoichiometricModel.fit(REFERENCE_TISSUES[::5], hu[::5])
    assert [k.ct_number(tissue) for tissue in REFERENCE_TISSUES] == pytest.approx(hu, abs=2)


def test_equation_8_makes_lung_of_everything_light():
    assert empirical_density([0, 0.36, 0.37, 1]) == pytest.approx([0.26, 0.26, 0.26052, 1.0014], abs=1e-5)


def test_bone_is_brighter_and_fat_darker_in_a_softer_beam():
    bone = [*TWIN_BEAM_LOW.ct_number(CORTICAL_BONE, [150, 350]), TWIN_BEAM_HIGH.ct_number(CORTICAL_BONE, 150)]
    assert bone == sorted(bone, reverse=True)
    assert TWIN_BEAM_LOW.ct_number(ADIPOSE, 150) < TWIN_BEAM_HIGH.ct_number(ADIPOSE, 150) < 0


def test_the_mean_path_in_a_cylinder_is_that_of_geometry():
    rows, columns = np.mgrid[-60:61, -80:81]
    cylinder = np.hypot(rows * 4, columns * 3) <= 200
    paths_mm = mean_path_mm(cylinder.astype(np.float32), (4.0, 3.0))
    # Halfway to the rim, the mean chord is 4 R E(1/4) / pi.
    assert (paths_mm[60, 80], paths_mm[85, 80]) == pytest.approx((400, 373.7), rel=0.01)


def test_an_unknown_element_is_refused():
    with pytest.raises(ValueError, match="Xx"):
        Material(name="odd", density_g_cm3=1, composition={"Xx": 100})
