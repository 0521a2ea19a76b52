"""Outside programs validate what we write, and read it back."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import dcmread

from conversion.grid import AXIAL
from conversion.terms import Quantity, Role
from conversion.volume import Volume
from models.simulation.scanner import write_scans
from tests.conversion.export.outputs import (
    GRID,
    export_every_kind,
    export_map,
    export_registration,
    known_registration,
    random_map,
    source,
    stack_in,
)
from tests.interop.readers import read_with_simpleitk
from tests.programs import program

OPTIONAL = ("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "PatientPosition", "StudyDate")
ABSENT = dict.fromkeys((*OPTIONAL, "StudyTime", "StudyInstanceUID", "FrameOfReferenceUID", "KVP"))
MISSPELT = {
    "PatientBirthDate": "1970.01.31",
    "StudyDate": "unknown",
    "StudyTime": "09:30:00",
    "PatientSex": "U",
    "AccessionNumber": "longer than sixteen characters",
    "PatientName": "Yamada^Tarou=山田^太郎=やまだ^たろう",
    "Laterality": "L",
}


def errors(paths):
    found = []
    for path in paths:
        report = subprocess.run([program("dciodvfy"), path], capture_output=True, errors="replace").stderr
        assert report, "dciodvfy names the kind of every object that it reads"
        found += [
            f"{path.name}: {line}" for line in report.splitlines() if "Error" in line or "Abort" in line
        ]
    return found


def run(name, *arguments):
    return subprocess.run([program(name), *arguments], check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("fixed", "moving"),
    [
        ("pelvis-ct", "mr-as-scanned/STS_003"),
        ("mr-as-scanned/STS_001", "awkward-dicom/ct-tilt/axial"),
        ("awkward-dicom/mr-vendor-flags/xa61-enhanced", "twinbeam-simulated/calibration-head/low"),
    ],
)
def test_dciodvfy_accepts_every_object_from_real_sources(data, tmp_path, fixed, moving):
    assert errors(export_every_kind(tmp_path, stack_in(data / fixed), stack_in(data / moving))) == []


@pytest.mark.parametrize("attributes", [ABSENT, MISSPELT], ids=["absent", "misspelt"])
@pytest.mark.filterwarnings("ignore:(Invalid value|The value length)")
def test_dciodvfy_accepts_every_object_from_poor_sources(tmp_path, attributes):
    sources = [source(tmp_path, kind, **attributes) for kind in ("ct", "mr_t1")]
    assert errors(export_every_kind(tmp_path, *sources, clinical=False)) == []


def test_dciodvfy_accepts_simulated_scans(tmp_path):
    roles = [role for role in Role if role.is_mr or role in (Role.CT, Role.CT_LOW, Role.CT_HIGH)]
    written = write_scans(dict.fromkeys(roles, random_map()), tmp_path)
    assert errors(paths[0] for paths in written.values()) == []


def test_dciodvfy_would_tell_us_of_an_error(tmp_path):
    path, *_ = export_map(random_map(), tmp_path, [source(tmp_path)])
    dataset = dcmread(path)
    del dataset.RescaleSlope
    dataset.save_as(path)
    assert "RescaleSlope" in errors([path])[0]


def test_dcmtk_renders_the_structured_report(tmp_path):
    ct = source(tmp_path)
    *_, report, _ = export_every_kind(tmp_path, ct, ct)
    assert '"Verdict")="Held"' in run("dsrdump", report)


def read_with_plastimatch(folder):
    run("plastimatch", "convert", "--input", folder, "--output-img", folder.with_suffix(".mha"))
    return sitk.ReadImage(folder.with_suffix(".mha"))


@pytest.mark.parametrize("read", [read_with_simpleitk, read_with_plastimatch])
@pytest.mark.parametrize(
    ("quantity", "direction"),
    [*((quantity, AXIAL) for quantity in Quantity), (Quantity.SCT, (-1.0, 0, 0, 0, 1.0, 0, 0, 0, -1.0))],
)
def test_classic_series_is_read_back(tmp_path, read, quantity, direction):
    volume = random_map(replace(GRID, direction=direction))
    export_map(volume, tmp_path / "out", [source(tmp_path)], quantity)
    found, wanted = (
        Volume.from_sitk(sitk.DICOMOrient(image, "LPS"))
        for image in (read(tmp_path / "out"), volume.to_sitk())
    )
    assert found.grid.matches(wanted.grid, tolerance_mm=1e-3)
    assert np.array_equal(found.voxels, wanted.voxels)


def test_rigid_matrix_is_the_one_that_plastimatch_writes(tmp_path):
    fixed, moving = source(tmp_path), source(tmp_path, "mr_t1")
    registration = known_registration(deformable=False)
    sitk.WriteTransform(registration.to_sitk(), tmp_path / "rigid.tfm")
    run(
        "plastimatch",
        "xf-convert",
        *("--input", tmp_path / "rigid.tfm", "--output-dicom", tmp_path / "peer"),
        *("--fixed-rcs", tmp_path / "ct", "--moving-rcs", tmp_path / "mr_t1"),
    )
    (theirs,) = (tmp_path / "peer").rglob("*.dcm")
    (ours,) = export_registration(registration, tmp_path, fixed, [moving])

    def matrices(path):
        return {
            each.FrameOfReferenceUID: pytest.approx(
                list(
                    each.MatrixRegistrationSequence[0].MatrixSequence[0].FrameOfReferenceTransformationMatrix
                ),
                abs=1e-4,
            )
            for each in dcmread(path).RegistrationSequence
        }

    assert {uid: matrix.expected for uid, matrix in matrices(ours).items()} == matrices(theirs)
