import numpy as np
import pytest
import SimpleITK as sitk

from conversion.dicom.choice import stacks_by_role
from conversion.dicom.folders import find_files, find_stacks
from conversion.dicom.patterns import load_patterns
from conversion.errors import InputError
from conversion.export.objects import write_map
from conversion.images import read_image
from conversion.terms import ExportFormat, Quantity, Role
from conversion.volume import Volume
from tests.conversion.export.outputs import PROVENANCE
from tests.dicom_files import along_z, make_series, save, stacks_of


def test_stray_files_are_passed_over_and_links_followed_once(tmp_path):
    paths = save(make_series(), tmp_path / "scans" / "deep")
    paths[0].rename(paths[0].with_name("IM0001"))
    folder = tmp_path / "disc"
    folder.mkdir()
    for name, content in {"empty.dcm": b"", "README.TXT": b"x" * 500, "._IM0001": b"\0\5\x16\7"}.items():
        (folder / name).write_bytes(content)
    (folder / "scans").symlink_to(tmp_path / "scans")
    (folder / "loop").symlink_to(folder)
    (folder / "dangling").symlink_to(tmp_path / "gone")
    save(make_series(slices=1, SOPClassUID="1.2.840.10008.5.1.4.1.1.7"), folder)
    assert len(find_files([folder, tmp_path / "scans"])) == 7
    assert [len(stack.slices) for stack in find_stacks([folder], load_patterns())] == [6]


def test_an_end_slice_that_is_cut_short_spoils_only_its_own_stack(tmp_path):
    last = save(make_series("ct"), tmp_path)[-1]
    save(make_series("mr_t1"), tmp_path)
    last.write_bytes(last.read_bytes()[:-10])
    ct, mr = find_stacks([tmp_path], load_patterns())
    assert f"{last} are missing or cut short" in ct.problems[0]
    assert mr.usable


def test_a_file_too_damaged_to_place_is_refused(tmp_path):
    last = save(make_series(), tmp_path)[-1]
    last.write_bytes(last.read_bytes()[:500])
    with pytest.raises(InputError, match=last.name):
        find_stacks([tmp_path], load_patterns())


def test_stacks_are_picked_by_role(tmp_path):
    stacks = stacks_of(make_series("ct_low") + make_series("ct_high") + make_series("mr_t1"), tmp_path)
    assert stacks_by_role(stacks, [Role.MR_T1, Role.CT_LOW]) == {"mr_t1": stacks[2], "ct_low": stacks[0]}


@pytest.mark.parametrize(
    ("others", "cause"),
    [
        ([], "No volume has the role ct_high .*is ct_low"),
        ([{}, {}], "2 volumes have the role ct_high"),
        ([{"positions_mm": along_z(0, 2, 6)}], "Slices are missing"),
        ([{"PatientBirthDate": "19800101"}], "different patients: the birth date"),
    ],
)
def test_a_doubtful_pick_is_refused(tmp_path, others, cause):
    datasets = make_series("ct_low") + [each for other in others for each in make_series("ct_high", **other)]
    with pytest.raises(InputError, match=cause):
        stacks_by_role(stacks_of(datasets, tmp_path), [Role.CT_LOW, Role.CT_HIGH])


@pytest.mark.parametrize("format", ExportFormat)
@pytest.mark.parametrize("quantity", Quantity)
def test_our_own_output_has_no_role_but_is_read(tmp_path, quantity, format):
    (source,) = stacks_of(make_series(), tmp_path / "in")
    least = 0 if "uncertainty" in quantity else -1020
    volume = Volume(np.arange(least, least + 384 * 7, 7, np.int16).reshape(6, 8, 8), source.grid)
    out = tmp_path / "out"
    write_map(volume, quantity, out, format=format, sources=[source], provenance=PROVENANCE, clinical=True)
    assert [(stack.role, stack.info.own_output) for stack in find_stacks([out], load_patterns())] == [
        (None, True)
    ]
    assert np.array_equal(read_image(out).voxels, volume.voxels)


def test_an_image_file_reads_as_its_dicom_folder_does(tmp_path):
    save(make_series(orientation=(-1, 0, 0, 0, 1, 0)), tmp_path / "scan")
    save(make_series(slices=1, SeriesDescription="Topogram"), tmp_path / "scan")
    volume = read_image(tmp_path / "scan")
    sitk.WriteImage(volume.to_sitk(), tmp_path / "scan.nii.gz")
    again = read_image(tmp_path / "scan.nii.gz")
    assert again.grid.matches(volume.grid)
    assert np.array_equal(again.voxels, volume.voxels)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gone", "does not exist"),
        ("empty", "holds no CT or MR"),
        ("two", "2 volumes are in"),
        ("text.nii", "cannot be read as an image"),
        ("flat.mha", "has 2 dimensions"),
    ],
)
def test_what_is_not_one_image_is_refused(tmp_path, name, cause):
    (tmp_path / "empty").mkdir()
    save(make_series("ct") + make_series("mr_t1"), tmp_path / "two")
    (tmp_path / "text.nii").write_text("no image")
    sitk.WriteImage(sitk.Image([4, 4], sitk.sitkInt16), tmp_path / "flat.mha")
    with pytest.raises(InputError, match=cause):
        read_image(tmp_path / name)
