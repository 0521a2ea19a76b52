import numpy as np
import pytest
from pydicom import dcmread

from tests.conversion.export.outputs import export_registration, known_registration, source


@pytest.fixture
def stacks(tmp_path):
    return source(tmp_path), [source(tmp_path, kind) for kind in ("mr_dixon_water", "mr_dixon_fat")]


def apply(matrix_item, points_mm):
    matrix = np.array(matrix_item.FrameOfReferenceTransformationMatrix, float).reshape(4, 4)
    return points_mm @ matrix[:3, :3].T + matrix[:3, 3]


def test_rigid_matrix_brings_moving_landmarks_to_the_fixed_ones(stacks, tmp_path):
    fixed, moving = stacks
    registration = known_registration(deformable=False)
    (path,) = export_registration(registration, tmp_path, fixed, moving)
    dataset = dcmread(path)
    items = {each.FrameOfReferenceUID: each for each in dataset.RegistrationSequence}
    landmarks_mm = np.random.default_rng(0).uniform(-200, 200, (10, 3))
    assert dataset.FrameOfReferenceUID == fixed.info.frame_uid
    for stack, points_mm in ((fixed, landmarks_mm), (moving[0], registration.moving_points_mm(landmarks_mm))):
        matrix = items[stack.info.frame_uid].MatrixRegistrationSequence[0].MatrixSequence[0]
        assert np.allclose(apply(matrix, points_mm), landmarks_mm, atol=1e-5)
    assert len(items[moving[0].info.frame_uid].ReferencedImageSequence) == 12


def test_deformable_object_brings_fixed_points_to_the_moving_ones(stacks, tmp_path):
    fixed, moving = stacks
    registration = known_registration()
    dataset = dcmread(export_registration(registration, tmp_path, fixed, moving)[1])
    items = {each.SourceFrameOfReferenceUID: each for each in dataset.DeformableRegistrationSequence}
    deformation = items[moving[0].info.frame_uid]
    grid = deformation.DeformableRegistrationGridSequence[0]

    along_row, along_column = np.array(grid.ImageOrientationPatient, float).reshape(2, 3)
    axes = np.array([along_row, along_column, np.cross(along_row, along_column)])
    indices = np.array(list(np.ndindex(*grid.GridDimensions[::-1])))[:, ::-1]
    nodes_mm = (indices * grid.GridResolution) @ axes + np.array(grid.ImagePositionPatient, float)
    points_mm = apply(deformation.PreDeformationMatrixRegistrationSequence[0], nodes_mm)
    points_mm += np.frombuffer(grid.VectorGridData, "<f4").reshape(-1, 3)
    points_mm = apply(deformation.PostDeformationMatrixRegistrationSequence[0], points_mm)

    assert dataset.FrameOfReferenceUID == fixed.info.frame_uid
    assert np.allclose(points_mm, registration.moving_points_mm(nodes_mm), atol=1e-5)


def test_failed_registration_says_so(stacks, tmp_path):
    paths = export_registration(known_registration(failure="No overlap."), tmp_path, *stacks, clinical=False)
    assert [dcmread(path).SeriesDescription.endswith("(FAILED)") for path in paths] == [True, True]
