"""Small sources and results for the tests of export."""

import numpy as np
from scipy.spatial.transform import Rotation

from conversion.checks.check import Check
from conversion.dicom.folders import find_stacks
from conversion.dicom.patterns import load_patterns
from conversion.export.objects import write_map, write_registration, write_report
from conversion.grid import Grid
from conversion.provenance import Provenance
from conversion.registration.transform import Displacement, Registration
from conversion.terms import ExportFormat, Quantity
from conversion.volume import Volume
from tests.dicom_files import make_series, save

PROVENANCE = Provenance(
    software_version="1.2.3",
    model_name="tissue",
    model_hash="ab" * 32,
    calibration="bore-2",
    notes=("A note.",),
)
GRID = Grid((5, 6, 7), (0.9765625, 0.9765625, 2.5), (-122.74999999999999, 1 / 3, -1e-13))
CHECKS = (
    Check(name="MR coverage", passed=True, reason="Covered.", value=99.5, limit=95, unit="%"),
    Check(name="Metal", passed=False, reason="Métal \\ found.", value=1 / 3, limit=0.1, unit="ml"),
    Check(name="Spots", passed=True, reason="None.", value=float("nan"), limit=3, unit="spots"),
    Check(name="Scope", passed=True, reason="In scope."),
)
PDF = b"%PDF-1.4\n%%EOF\n"


def stack_in(path):
    return max(find_stacks([path], load_patterns()), key=lambda stack: len(stack.slices))


def source(folder, kind="ct", **attributes):
    save(make_series(kind, **attributes), folder / kind)
    return stack_in(folder / kind)


def random_map(grid=GRID):
    return Volume(np.random.default_rng(0).integers(-1000, 3000, grid.shape, np.int16), grid)


def known_registration(*, deformable=True, failure=None):
    """10 mm and 5 degrees, with a deformation that is linear in position."""
    rigid = np.eye(4)
    rigid[:3, :3] = Rotation.from_rotvec((3, 0, 4), degrees=True).as_matrix()
    rigid[:3, 3] = (6, -8, 0)
    grid = Grid((3, 4, 5), (10.0, 12.0, 14.0), (-20.0, 18.0, 14.0), (1.0, 0, 0, 0, -1.0, 0, 0, 0, -1.0))
    nodes_mm = grid.voxel_centres_mm
    vectors_mm = (nodes_mm[..., ::-1] * (0.1, 0.05, -0.08)).astype(np.float32)
    return Registration(rigid, Displacement(vectors_mm, grid) if deformable else None, failure=failure)


def export_map(
    volume, folder, sources, quantity=Quantity.DENSITY, form=ExportFormat.CLASSIC, *, clinical=True
):
    return write_map(
        volume, quantity, folder, format=form, sources=sources, provenance=PROVENANCE, clinical=clinical
    )


def export_registration(registration, folder, fixed, moving, *, clinical=True):
    return write_registration(
        registration, folder, fixed=fixed, moving=moving, provenance=PROVENANCE, clinical=clinical
    )


def export_report(folder, sources, *, clinical=True):
    return write_report(
        PDF, CHECKS, "Held", folder, sources=sources, provenance=PROVENANCE, clinical=clinical
    )


def export_every_kind(folder, fixed, moving, *, clinical=True):
    """One file of each kind of object and each quantity."""
    sources = [fixed, moving]
    maps = [
        export_map(random_map(), folder, sources, quantity, form, clinical=clinical)[0]
        for quantity in Quantity
        for form in ExportFormat
    ]
    registrations = export_registration(known_registration(), folder, fixed, [moving], clinical=clinical)
    return [*maps, *registrations, *export_report(folder, sources, clinical=clinical)]
