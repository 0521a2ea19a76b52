from dataclasses import replace

import highdicom as hd
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import dcmread
from scipy.spatial.transform import Rotation

from conversion.errors import InputError
from conversion.export.files import decimals
from conversion.export.planning_grid import planning_grid
from conversion.grid import AXIAL, Grid
from conversion.images import read_image
from conversion.terms import ExportFormat, Quantity
from conversion.volume import Volume
from tests.conversion.export.outputs import GRID, export_map, random_map, source


def turned(*degrees):
    return tuple(Rotation.from_euler("xyz", degrees, degrees=True).as_matrix().ravel())


@pytest.fixture
def ct(tmp_path):
    return source(tmp_path)


@pytest.mark.parametrize("signs", [(1, 1, 1), (-1, 1, -1), (-1, -1, 1), (1, -1, -1)])
def test_axial_grid_is_kept_in_each_patient_position(ct, tmp_path, signs):
    volume = random_map(replace(GRID, direction=tuple(np.diag(signs).ravel().astype(float))))
    export_map(volume, tmp_path / "out", [ct])
    read = read_image(tmp_path / "out")
    assert read.grid.matches(volume.grid, tolerance_mm=1e-6)
    assert np.array_equal(read.voxels, volume.voxels)


def test_classic_series_has_what_planning_systems_ask_for(tmp_path):
    mr = source(tmp_path, "mr_t2", PatientPosition="FFS")
    volume = random_map(replace(GRID, direction=turned(0, 0, 1e-5)))
    slices = [dcmread(path) for path in export_map(volume, tmp_path, [mr], Quantity.SCT)]
    assert np.array_equal([each.pixel_array for each in slices], volume.voxels)
    assert np.diff([each.ImagePositionPatient[2] for each in slices]).tolist() == [2.5] * 4
    for each in slices:
        assert [str(value) for value in each.ImageOrientationPatient] == list("100010")
        assert (each.SliceThickness, each.RescaleSlope, each.RescaleIntercept) == (2.5, 1, 0)
        assert (each.Modality, each.PatientPosition, each.KVP) == ("CT", "FFS", 120)


def test_a_decubitus_map_stays_on_its_grid(ct, tmp_path):
    volume = random_map(replace(GRID, direction=turned(0, 0, 90)))
    export_map(volume, tmp_path / "out", [ct])
    read = read_image(tmp_path / "out")
    assert read.grid.matches(volume.grid)
    assert np.array_equal(read.voxels, volume.voxels)


def test_unknown_patient_position_is_not_guessed(tmp_path):
    path, *_ = export_map(random_map(), tmp_path, [source(tmp_path, PatientPosition=None)])
    assert dcmread(path).PatientPosition == ""


@pytest.mark.parametrize(
    ("spacing_mm", "direction"),
    [((1.0, 1.5, 2.0), AXIAL), ((1.0, 1.0, 2.0), turned(12, 0, 7)), ((1.0, 1.0, 3.0), turned(90, 0, 0))],
)
def test_other_grids_are_resampled_for_a_classic_series(ct, tmp_path, spacing_mm, direction):
    def ramp(grid):
        return grid.voxel_centres_mm @ (20, -15, 10)

    grid = Grid((10, 20, 24), spacing_mm, (-10.0, -12.0, -9.0), direction)
    export_map(Volume(np.rint(ramp(grid)).astype(np.int16), grid), tmp_path / "out", [ct], Quantity.SCT)
    read = read_image(tmp_path / "out")
    indices = grid.indices(read.grid.voxel_centres_mm)
    margin = np.minimum(indices, np.array(grid.shape[::-1]) - 1 - indices).min(axis=-1)
    assert read.grid.direction == AXIAL
    assert read.grid.spacing_mm[:2] == (1, 1)
    assert np.abs(read.voxels - ramp(read.grid))[margin >= 0].max() <= 1
    assert (read.voxels[margin < -0.51] == -1000).all()


@given(st.tuples(*[st.floats(-180, 180)] * 3), st.tuples(*[st.floats(0.5, 5)] * 3))
def test_planning_grid_is_axial_and_square_and_loses_nothing(degrees, spacing_mm):
    grid = Grid((9, 30, 40), spacing_mm, (5.0, -70.0, 300.0), turned(*degrees))
    result = planning_grid(grid)
    assert tuple(np.abs(result.direction)) in (AXIAL, (0, 1, 0, 1, 0, 0, 0, 0, 1))
    assert result.spacing_mm[0] == result.spacing_mm[1]
    indices = result.indices(grid.corners_mm)
    assert (indices > -0.5).all()
    assert (indices < np.array(result.shape[::-1]) - 0.5).all()


@given(st.floats(-1e5, 1e5))
def test_decimal_strings_are_short_and_exact_enough(value):
    (text,) = decimals([value])
    assert len(text) <= 16
    assert float(text) == pytest.approx(value, abs=1e-8)


@pytest.mark.parametrize("quantity", Quantity)
def test_enhanced_object_keeps_an_oblique_grid_and_gives_physical_values(ct, tmp_path, quantity):
    volume = random_map(replace(GRID, spacing_mm=(1.0, 1.5, 2.0), direction=turned(12, 0, 7)))
    (path,) = export_map(volume, tmp_path, [ct], quantity, ExportFormat.ENHANCED)
    read = hd.imread(path).get_volume()
    if read.direction[:, 0] @ volume.grid.direction[2::3] < 0:
        read = read[::-1]
    assert np.allclose(read.affine[:, [2, 1, 0, 3]], volume.grid.patient_from_index, atol=1e-6)
    assert np.allclose(read.array, volume.voxels * quantity.slope + quantity.intercept, atol=1e-9)


@pytest.mark.parametrize(("quantity", "unit"), [(Quantity.DENSITY, "g/cm3"), (Quantity.SPR, "1")])
def test_parametric_map_states_its_unit(ct, tmp_path, quantity, unit):
    (path,) = export_map(random_map(), tmp_path, [ct], quantity, ExportFormat.ENHANCED)
    mapping = dcmread(path).SharedFunctionalGroupsSequence[0].RealWorldValueMappingSequence[0]
    assert mapping.MeasurementUnitsCodeSequence[0].CodeValue == unit


@pytest.mark.parametrize("form", ExportFormat)
@pytest.mark.parametrize("quantity", [Quantity.SPR, Quantity.SCT])
def test_one_slice_is_enough(ct, tmp_path, quantity, form):
    volume = random_map(GRID.slab(slice(1)))
    (path,) = export_map(volume, tmp_path, [ct], quantity, form)
    assert dcmread(path).pixel_array.shape == volume.grid.shape[1:]


@pytest.mark.parametrize("form", ExportFormat)
def test_earlier_files_are_never_overwritten(ct, tmp_path, form):
    path, *_ = export_map(random_map(), tmp_path, [ct], form=form)
    before = path.read_bytes()
    with pytest.raises(InputError, match="File exists"):
        export_map(random_map(), tmp_path, [ct], form=form)
    assert path.read_bytes() == before


def test_physical_values_are_refused_in_place_of_stored_ones(ct, tmp_path):
    with pytest.raises(ValueError, match="float64"):
        export_map(Volume(np.ones(GRID.shape), GRID), tmp_path, [ct])


def test_lost_source_is_named(ct, tmp_path):
    ct.slices[0].path.unlink()
    with pytest.raises(InputError, match=ct.slices[0].path.name):
        export_map(random_map(), tmp_path, [ct])
