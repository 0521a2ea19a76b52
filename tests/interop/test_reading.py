"""Files that DCMTK has encoded, and volumes that SimpleITK has read."""

import json
import subprocess

import numpy as np
import pytest
import SimpleITK as sitk

from conversion.dicom.folders import find_files, find_stacks
from conversion.dicom.patterns import load_patterns
from conversion.images import read_image
from conversion.volume import Volume
from node.cases.series import list_series
from tests.dicom_files import enhanced, make_series, save
from tests.interop.readers import read_with_simpleitk
from tests.node.clinic import LOOPBACK, Clinic, until
from tests.programs import program

VOXELS = np.random.default_rng(0).integers(-2048, 2048, (3, 31, 41)).astype(np.int16)


def converted(command, datasets, folder):
    tool, *options = command.split()
    (folder / "out").mkdir()
    for path in save(datasets, folder / "in"):
        subprocess.run([program(tool), *options, path, folder / "out" / path.name], check=True)
    return folder / "out"


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    "command",
    [
        "dcmconv +ti -e",
        "dcmconv +te -e +g +p 256 0",
        "dcmconv +tb",
        "dcmconv +td",
        "dcmconv +ti -F",
        "dcmcrle",
        "dcmcjpeg +e1 +fs 1 -ot",
        "dcmcjpeg +el +sv 6",
        "dcmcjpls +el",
    ],
)
def test_every_lossless_encoding_gives_the_same_values(tmp_path, command, packed):
    datasets = make_series(voxels=VOXELS, BitsStored=12, HighBit=11, RescaleIntercept=-24)
    folder = converted(command, [enhanced(datasets)] if packed else datasets, tmp_path)
    assert np.array_equal(read_image(folder).voxels, VOXELS - 24)


@pytest.mark.parametrize("command", ["dcmcjpeg +ee +un", "dcmcjpls +en +un"])
def test_lossy_compression_is_held(tmp_path, command):
    folder = converted(command, make_series(voxels=np.abs(VOXELS).astype(np.uint16)), tmp_path)
    stacks = find_stacks([folder], load_patterns())
    assert stacks
    assert all("lossy" in stack.problems[0] for stack in stacks)


def test_a_dicomdir_stands_for_its_folder(tmp_path):
    for index, path in enumerate(save(make_series(voxels=VOXELS, StudyID="1"), tmp_path / "IMAGES")):
        path.rename(path.with_name(f"IM{index}"))
    subprocess.run([program("dcmmkdir"), "+r", "IMAGES"], cwd=tmp_path, check=True)
    (stack,) = find_stacks([tmp_path / "DICOMDIR"], load_patterns())
    assert len(stack.slices) == 3
    assert np.array_equal(read_image(tmp_path / "DICOMDIR").voxels, VOXELS)


@pytest.mark.parametrize(
    "folder",
    [
        "twinbeam-simulated/calibration-head/low",
        "mr-as-scanned/STS_003",
        "awkward-dicom/pelvis-t2-siemens/oblique",
        "awkward-dicom/geometry-faults/non-square",
        "awkward-dicom/mr-vendor-flags/philips-2d",
    ],
)
def test_simpleitk_reads_the_same_volume(data, folder):
    theirs, ours = (
        Volume.from_sitk(read_with_simpleitk(data / folder, sitk.sitkFloat32)),
        read_image(data / folder),
    )
    assert ours.grid.matches(theirs.grid)
    assert np.allclose(ours.voxels, theirs.voxels, atol=1e-3)


def test_awkward_files_give_the_same_volumes_over_c_store(data, rhonode, home_folder):
    folders = [path for path in (data / "awkward-dicom").iterdir() if path.name != "charsets"]

    def answers(volumes):
        return sorted(
            str([volume[key] for key in ("role", "shape", "usable", "problems")]) for volume in volumes
        )

    with Clinic(home_folder) as clinic:
        expected = answers(json.loads(rhonode("inspect", *folders, "--json").out)["volumes"])
        clinic.serve()
        options = ["--decompress-never", "-aet", "SCANNER", "-aec", "RHONODE", LOOPBACK, str(clinic.port)]
        subprocess.run([program("dcmsend"), *options, *find_files(folders)], check=True)
        assert len(expected) == 29
        until(lambda: answers(json.loads(json.dumps(list_series(clinic.home)))) == expected, timeout_s=30)
