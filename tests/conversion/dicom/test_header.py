import subprocess
import sys
from contextlib import suppress
from datetime import datetime

import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid
from pydicom.dataset import Dataset

from conversion.dicom import limits
from conversion.dicom.header import Header, parse_header, read_header
from conversion.dicom.series import Patient
from conversion.errors import InputError
from tests.dicom_files import enhanced, make_series, save


def header_of(folder, kind="ct", **attributes):
    return read_header(*save(make_series(kind, slices=1, **attributes), folder))


def edited(folder, old, new, kind="ct", **attributes):
    """The header of a file that pydicom would refuse to write."""
    (path,) = save(make_series(kind, slices=1, **attributes), folder)
    assert old in path.read_bytes()
    return parse_header(path.read_bytes().replace(old, new), path)


def test_bytes_in_hand_and_json_give_the_same_header_as_the_file(tmp_path):
    (path,) = save([enhanced(make_series("mr_dixon_water") + make_series("mr_dixon_fat"))], tmp_path)
    header = read_header(path)
    assert [len(group.frames) for group in header.groups] == [6, 6]
    assert parse_header(path.read_bytes(), path) == header
    assert Header.model_validate_json(header.model_dump_json()) == header


def test_a_data_set_without_preamble_or_file_meta_is_read(tmp_path):
    (dataset,) = make_series(slices=1)
    del dataset.file_meta
    dataset.save_as(tmp_path / "bare", implicit_vr=True, little_endian=True)
    assert read_header(tmp_path / "bare").info.description == "Pelvis 2.0"


def test_names_in_eleven_character_sets_are_intact(data):
    folder = data / "awkward-dicom" / "charsets"
    lines = [line for line in (folder / "SOURCE.txt").read_text("utf-8").splitlines() if ".dcm: " in line]
    names = {line.split(":")[0].strip(): line.split(" -> ")[1] for line in lines}
    assert len(names) == 11
    assert {file: read_header(folder / "files" / file).info.patient.name for file in names} == names


def test_a_long_decimal_string_is_read(tmp_path):
    header = edited(
        tmp_path, b"1000.0000000\\1000.0000000", b"-122.74999999999999\\0.000", positions_mm=[(1e3, 1e3, 0)]
    )
    assert header.groups[0].frames[0].position_mm == (-122.74999999999999, 0, 0)


def test_empty_and_unreadable_optional_tags_count_as_absent(tmp_path):
    empty = {"InversionTime": "", "SeriesNumber": "", "SliceThickness": "", "PatientBirthDate": ""}
    header = edited(tmp_path, b"12.5", b"12,5", "mr_t1", EchoTime=12.5, **empty)
    assert (header.info.echo_time_ms, header.info.inversion_time_ms, header.info.number) == (None, None, None)
    assert not header.problems


@pytest.mark.filterwarnings("ignore:Invalid value")
@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"AcquisitionDateTime": "20260302101112.5+0100"}, datetime(2026, 3, 2, 10, 11, 12)),
        ({"SeriesDate": "2026.03.02", "SeriesTime": "10:11"}, datetime(2026, 3, 2, 10, 11)),
        ({"AcquisitionDate": "00000000"}, datetime(2026, 3, 1, 9)),
        ({"StudyDate": None}, None),
    ],
)
def test_the_most_specific_valid_date_is_taken(tmp_path, attributes, expected):
    assert header_of(tmp_path, **attributes).info.acquired_at == expected


def test_philips_keeps_the_dixon_type_of_a_frame_in_a_private_sequence(tmp_path):
    dataset = enhanced(make_series("mr_t1", slices=2))
    for groups, kind in zip(dataset.PerFrameFunctionalGroupsSequence, "WF", strict=True):
        item = Dataset()
        item.ImageType = ["DERIVED", "PRIMARY", kind, kind, "DERIVED"]
        groups.private_block(0x2005, "Philips MR Imaging DD 005", create=True).add_new(0x0F, "SQ", [item])
    dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    assert [group.info.image_type[-1] for group in read_header(*save([dataset], tmp_path)).groups] == [
        "W",
        "F",
    ]


@pytest.mark.parametrize("keyword", ["SOPInstanceUID", "SeriesInstanceUID"])
def test_a_uid_that_is_not_a_uid_is_refused(tmp_path, keyword):
    with pytest.raises(InputError, match=f"{keyword} '../x/abc' .* is not a UID"):
        edited(tmp_path, b"1.2.3.44", b"../x/abc", **{keyword: "1.2.3.44"})


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"NumberOfFrames": 10_001}, "10,001 frames, and the limit is 10,000"),
        ({"Rows": 40_000, "Columns": 40_000}, "3,200,000,000 bytes once decoded"),
        ({"Rows": 9}, "cut short"),
        ({"PixelData": None}, "missing"),
    ],
)
def test_an_impossible_size_is_refused(tmp_path, attributes, cause):
    with pytest.raises(InputError, match=cause):
        header_of(tmp_path, **attributes)


def test_an_object_beyond_the_limit_is_refused(tmp_path):
    (path,) = save(make_series(slices=1), tmp_path)
    with path.open("ab") as file:
        file.truncate(limits.MAX_OBJECT_BYTES + 1)
    with pytest.raises(InputError, match="1,073,741,825 bytes, and the limit"):
        read_header(path)


def test_inflation_stops_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DECODED_BYTES", 10_000)
    (dataset,) = make_series(slices=1, EncapsulatedDocument=bytes(1_000_000))
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    with pytest.raises(InputError, match="inflated object has 10,001 bytes"):
        read_header(*save([dataset], tmp_path))


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"LossyImageCompression": "01"}, "lossy compression"),
        ({"RescaleIntercept": None}, "rescale"),
        ({"RescaleSlope": 0}, "rescale"),
        ({"RescaleSlope": "1e300"}, "rescale"),
        ({"PhotometricInterpretation": "PALETTE COLOR"}, "not grey"),
        ({"BitsStored": 12}, "high bit 15"),
        ({"ModalityLUTSequence": [Dataset()]}, "modality LUT"),
        ({"NumberOfFrames": 2, "Rows": 4}, "2 frames but describes 1"),
    ],
)
def test_an_unfit_image_is_read_with_its_problem(tmp_path, attributes, cause):
    (problem,) = header_of(tmp_path, **attributes).problems
    assert cause in problem


@pytest.mark.parametrize(("flag", "is_held"), [(None, True), ("00", False), ("01", True)])
def test_jpeg_2000_that_may_be_lossy_must_say_that_it_is_not(tmp_path, flag, is_held):
    (dataset,) = make_series(slices=1, LossyImageCompression=flag)
    dataset.PixelData = pydicom.encaps.encapsulate([b"never decoded!"])
    dataset.file_meta.TransferSyntaxUID = uid.JPEG2000
    assert bool(read_header(*save([dataset], tmp_path)).problems) == is_held


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return save([enhanced(make_series(slices=2))], tmp_path_factory.mktemp("sample"))[0]


@pytest.mark.filterwarnings("ignore:Unknown encoding")
def test_a_file_cut_anywhere_never_passes_as_an_image(sample):
    content = sample.read_bytes()
    for length in range(0, len(content), 7):
        with suppress(InputError):
            assert not parse_header(content[:length], sample).groups[0].frames


@pytest.mark.filterwarnings("ignore")
@given(st.data())
def test_damage_gives_a_header_or_a_refusal(sample, choices):
    content = bytearray(sample.read_bytes())
    for place in choices.draw(st.lists(st.integers(128, len(content) - 1), min_size=1, max_size=20)):
        content[place] ^= choices.draw(st.integers(1, 255))
        with suppress(InputError):
            assert parse_header(bytes(content), sample).groups


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ({"name": "DOE^JANE^^=ドウ"}, None),
        ({"birth_date": "", "sex": ""}, None),
        ({"id": "8"}, "patient ID"),
        ({"issuer": "B"}, "issuer of the patient ID"),
        ({"name": "Doe^Joan"}, "name"),
        ({"birth_date": "19800102"}, "birth date"),
    ],
)
def test_what_tells_two_patients_apart(change, difference):
    patient = Patient(id="7", issuer="A", name="Doe^Jane", birth_date="19800101", sex="F")
    assert patient.difference(patient.model_copy(update=change)) == difference


def test_sorting_headers_needs_no_heavy_library():
    script = "import sys, conversion.dicom.folders; sys.exit(bool({'SimpleITK', 'torch'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
