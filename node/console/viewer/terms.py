"""Names that the pages need before anything heavy is imported."""

from enum import StrEnum


class Orientation(StrEnum):
    AXIAL = "axial"
    CORONAL = "coronal"
    SAGITTAL = "sagittal"
