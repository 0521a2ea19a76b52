import pytest
from pydicom import dcmread
from pydicom.uid import ExplicitVRLittleEndian

from conversion.dicom.header import read_header
from conversion.export.study import study_attributes
from conversion.terms import Quantity
from tests.conversion.export.outputs import PROVENANCE, export_every_kind, export_map, random_map, source


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    return source(folder, AccessionNumber="A7", IssuerOfPatientID="H1"), source(folder, "mr_t2")


@pytest.fixture(scope="module")
def paths(sources, tmp_path_factory):
    return export_every_kind(tmp_path_factory.mktemp("out"), *sources)


def test_every_object_joins_the_first_sources_patient_and_study(sources, paths):
    for path in paths:
        info = read_header(path).info
        assert (info.patient, info.study_uid) == (sources[0].info.patient, sources[0].info.study_uid)
        assert info.own_output
        assert dcmread(path).AccessionNumber == "A7"


def test_every_object_names_how_it_was_made(sources, paths):
    for dataset in map(dcmread, paths):
        text = dataset.ContributingEquipmentSequence[0].ContributionDescription
        assert all(part in text for part in ("1.2.3", "tissue", PROVENANCE.model_hash, "bore-2"))
        uids = {element.value for element in dataset.iterall() if element.VR == "UI"}
        for stack in sources:
            assert stack.info.series_uid in uids or stack.slices[0].sop_instance_uid in uids


def test_every_file_has_matching_file_meta(paths):
    for dataset in map(dcmread, paths):
        assert dataset.file_meta.TransferSyntaxUID == ExplicitVRLittleEndian
        assert dataset.file_meta.MediaStorageSOPInstanceUID == dataset.SOPInstanceUID
        assert dataset.file_meta.MediaStorageSOPClassUID == dataset.SOPClassUID


def test_unapproved_copies_are_labelled_and_have_their_own_uids(sources, paths, tmp_path):
    approved = [dcmread(path) for path in paths]
    unapproved = [dcmread(path) for path in export_every_kind(tmp_path, *sources, clinical=False)]
    assert all(each.SeriesDescription.startswith("NOT FOR CLINICAL USE") for each in unapproved)
    assert not any("CLINICAL" in each.SeriesDescription for each in approved)
    for keyword in ("SOPInstanceUID", "SeriesInstanceUID"):
        assert len({each.get(keyword) for each in approved + unapproved}) == 2 * len(paths)


def test_no_two_quantities_nor_the_scanner_share_a_device_identity(sources, tmp_path):
    firsts = [export_map(random_map(), tmp_path, sources, quantity)[0] for quantity in Quantity]
    datasets = [dcmread(path) for path in (*firsts, sources[0].slices[0].path)]
    for keyword in ("ManufacturerModelName", "StationName", "ConvolutionKernel"):
        assert len({each.get(keyword) for each in datasets}) == len(datasets)


@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎=やまだ^たろう"),
        ("ISO_IR 100", "Buc^Jérôme"),
        ("ISO_IR 144", "Люксембург"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_name_stays_intact_and_out_of_warnings(tmp_path, character_set, name):
    ct = source(tmp_path, SpecificCharacterSet=character_set, PatientName=name)
    assert {str(dcmread(path).PatientName) for path in export_every_kind(tmp_path, ct, ct)} == {name}


def test_names_in_real_files_of_each_character_set_stay_intact(data, sources):
    paths = sorted((data / "awkward-dicom/charsets/files").iterdir())
    assert len(paths) >= 11
    for path in paths:
        slices = (sources[0].slices[0].model_copy(update={"path": path}),)
        stack = sources[0].model_copy(update={"info": read_header(path).info, "slices": slices})
        assert str(study_attributes(stack).PatientName) == str(dcmread(path).PatientName)


def test_overlong_source_value_is_dropped_without_a_warning(tmp_path, recwarn):
    ct = source(tmp_path, StudyID="longer than sixteen characters")
    recwarn.clear()
    assert dcmread(export_map(random_map(), tmp_path, [ct])[0]).StudyID == ""
    assert not recwarn.list


def test_outputs_of_a_source_without_a_frame_still_share_one(tmp_path):
    mr = source(tmp_path, "mr_t1", FrameOfReferenceUID=None)
    firsts = [export_map(random_map(), tmp_path, [mr], quantity)[0] for quantity in Quantity]
    (frame,) = {dcmread(path).FrameOfReferenceUID for path in firsts}
    assert frame.is_valid
