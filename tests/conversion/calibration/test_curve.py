import numpy as np
import pytest

from conversion.calibration.curve import Sample, curve_points, fit_curve
from conversion.calibration.documents import shipped_curves
from conversion.calibration.tables import read_workbook
from conversion.errors import InputError
from conversion.physics.spectra import plain_beam
from conversion.physics.tissues import LUNG, REFERENCE_TISSUES
from tests.conversion.calibration.projection import CALIBRATION_MATERIALS

REFERENCE = shipped_curves()["reference-120kvp"]


def samples_at(kvp):
    return [
        Sample(each, each.spr, float(plain_beam(kvp).ct_number(each, 250)))
        for each in (LUNG, *CALIBRATION_MATERIALS)
    ]


def test_the_shipped_curve_is_the_computed_one():
    assert "120 kVp behind 280 mm of water" in REFERENCE.source
    assert curve_points(lambda material: float(plain_beam(120).ct_number(material, 280))) == REFERENCE.points


def test_water_and_air_are_exact():
    assert REFERENCE.spr([-3000, -1000, 0]) == pytest.approx([0.0011, 0.0011, 1])


def test_the_table_for_int16_agrees_with_interpolation():
    hu = np.arange(-2000, 4000, dtype=np.int16).reshape(60, 100)[:, ::3]
    assert REFERENCE.density(hu) == pytest.approx(REFERENCE.density(hu.astype(float)))


@pytest.mark.parametrize("kvp", [80, 140])
def test_a_curve_gives_the_spr_of_tissues_that_were_not_scanned(kvp):
    curve = fit_curve(samples_at(kvp), source="test", stem="test")
    errors = [curve.spr(plain_beam(kvp).ct_number(each, 250)) / each.spr - 1 for each in REFERENCE_TISSUES]
    assert np.abs(errors).mean() < 0.006


def test_a_mistyped_ct_number_is_named():
    samples = samples_at(120)
    samples[0] = samples[0]._replace(hu=-samples[0].hu)
    with pytest.raises(InputError, match="'lung' reads 7"):
        fit_curve(samples, source="test", stem="test")


@pytest.mark.parametrize("scanner", ["GE", "Philips", "Siemens"])
@pytest.mark.parametrize("size", ["head", "body", "average"])
def test_real_workbooks_give_rising_curves_that_predict_inserts_left_out(data, scanner, size):
    (path,) = (data / "hlut-workbooks").glob(f"*_{scanner}_*.xlsx")
    curve = fit_curve(read_workbook(path, size), source=path.name, stem=path.stem)
    errors = np.array([reading.left_out_error_percent for reading in curve.readings])
    assert len(errors) == 12
    assert np.sqrt(np.mean(errors**2)) < 1.1
    assert np.diff([(point.spr, point.density_g_cm3) for point in curve.points], axis=0).min() > 0
