"""A registration as Spatial Registration and Deformable Spatial Registration objects.

Both lie in the fixed image's frame, but the standard gives them opposite directions. The rigid object takes
moving points to fixed ones (PS3.3 C.20.2.1.1). The deformable one takes fixed points to moving ones
(C.20.3.1.1), as `Registration` does.
"""

from collections.abc import Sequence

import numpy as np
from highdicom.sr import CodedConcept
from numpy.typing import ArrayLike, NDArray
from pydicom import Dataset
from pydicom.uid import DeformableSpatialRegistrationStorage, SpatialRegistrationStorage

from conversion.dicom.stack import Stack
from conversion.export.files import decimals, item, new_uid
from conversion.export.references import instance_references, study_references
from conversion.export.slices import orientation
from conversion.export.study import frame_uid
from conversion.registration.transform import Displacement

_SAME_FRAME = CodedConcept("125021", "DCM", "Frame of Reference Identity")
_BY_IMAGE_CONTENT = CodedConcept("125024", "DCM", "Image Content-based Alignment")


def rigid_attributes(
    moving_from_fixed: NDArray[np.float64], fixed: Stack, moving: Sequence[Stack]
) -> Dataset:
    dataset = _shared_attributes(fixed, moving)
    dataset.SOPClassUID = SpatialRegistrationStorage
    dataset.RegistrationSequence = [
        item(
            FrameOfReferenceUID=frame_uid(stacks[0]),
            ReferencedImageSequence=instance_references(stacks),
            MatrixRegistrationSequence=[
                item(MatrixSequence=[_matrix(matrix)], RegistrationTypeCodeSequence=[method])
            ],
        )
        for stacks, matrix, method in (
            ([fixed], np.eye(4), _SAME_FRAME),
            (moving, np.linalg.inv(moving_from_fixed), _BY_IMAGE_CONTENT),
        )
    ]
    return dataset


def deformable_attributes(
    moving_from_fixed: NDArray[np.float64], displacement: Displacement, fixed: Stack, moving: Sequence[Stack]
) -> Dataset:
    grid = displacement.grid
    vectors = item(
        ImageOrientationPatient=orientation(grid),
        ImagePositionPatient=decimals(grid.origin_mm),
        GridDimensions=list(grid.shape[::-1]),
        GridResolution=list(grid.spacing_mm),
        VectorGridData=displacement.vectors_mm.astype("<f4").tobytes(),
    )
    dataset = _shared_attributes(fixed, moving)
    dataset.SOPClassUID = DeformableSpatialRegistrationStorage
    dataset.DeformableRegistrationSequence = [
        item(
            SourceFrameOfReferenceUID=frame_uid(fixed),
            ReferencedImageSequence=instance_references([fixed]),
            RegistrationTypeCodeSequence=[_SAME_FRAME],
        ),
        item(
            SourceFrameOfReferenceUID=frame_uid(moving[0]),
            ReferencedImageSequence=instance_references(moving),
            RegistrationTypeCodeSequence=[_BY_IMAGE_CONTENT],
            PreDeformationMatrixRegistrationSequence=[_matrix(np.eye(4))],
            DeformableRegistrationGridSequence=[vectors],
            PostDeformationMatrixRegistrationSequence=[_matrix(moving_from_fixed)],
        ),
    ]
    return dataset


def _shared_attributes(fixed: Stack, moving: Sequence[Stack]) -> Dataset:
    own_study, *others = study_references([fixed, *moving], instances_keyword="ReferencedInstanceSequence")
    dataset = item(
        SOPInstanceUID=new_uid(),
        Modality="REG",
        InstanceNumber=1,
        ContentLabel="REGISTRATION",
        ContentDescription=f"{moving[0].info.modality} registered to {fixed.info.modality}",
        ContentCreatorName="",
        ReferencedSeriesSequence=own_study.ReferencedSeriesSequence,
    )
    if others:
        dataset.StudiesContainingOtherReferencedInstancesSequence = others
    return dataset


def _matrix(matrix: ArrayLike) -> Dataset:
    return item(
        FrameOfReferenceTransformationMatrixType="RIGID",
        FrameOfReferenceTransformationMatrix=decimals(np.ravel(matrix)),
    )
