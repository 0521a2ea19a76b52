"""Our reader of elements against pydicom's, and the recall of what slices share."""

import struct
from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset, dcmwrite

from conversion.dicom.elements import read_elements
from conversion.dicom.header import read_header
from conversion.dicom.recall import recalled
from conversion.dicom.tags import Tags
from conversion.export.encoding import text_element
from tests.dicom_files import make_series, save

END_OF_ITEM = b"\xfe\xff\x0d\xe0\0\0\0\0"
END_OF_SEQUENCE = b"\xfe\xff\xdd\xe0\0\0\0\0"
SEQUENCES = ("ReferencedSeriesSequence", "ContentSequence")


@st.composite
def datasets(draw, depth):
    dataset = Dataset()
    dataset.is_undefined_length_sequence_item = draw(st.booleans())
    dataset.Rows = draw(st.integers(0, 2**16 - 1))
    dataset.PatientID = draw(st.text("AB1", max_size=5))
    # A value that looks like a delimiter must not end anything.
    dataset.EncapsulatedDocument = END_OF_SEQUENCE * draw(st.integers(0, 2))
    for keyword in SEQUENCES if depth else ():
        setattr(dataset, keyword, draw(st.lists(datasets(depth - 1), max_size=2)))
        dataset[keyword].is_undefined_length = draw(st.booleans())
    return dataset


def as_written(dataset):
    items = [list(map(as_written, dataset.get(keyword, []))) for keyword in SEQUENCES]
    return dataset.Rows, dataset.PatientID, items, list(map(bool, items))


def as_read(tags):
    items = [list(map(as_read, tags.items(keyword))) for keyword in SEQUENCES]
    return tags.integer("Rows"), tags.text("PatientID"), items, [name in tags for name in SEQUENCES]


def tags_in(content, order="<", *, explicit=True):
    elements, end = read_elements(content, 0, order, explicit=explicit, stop_tag=0x7FE00010)
    assert end == len(content)
    return Tags(elements, ["ascii"])


def written(dataset, order="<", *, explicit=True):
    dcmwrite(buffer := BytesIO(), dataset, implicit_vr=not explicit, little_endian=order == "<")
    return buffer.getvalue()


@given(datasets(depth=2), st.sampled_from([("<", True), ("<", False), (">", True)]))
def test_what_pydicom_writes_is_read_back_at_every_depth(dataset, syntax):
    order, explicit = syntax
    tags = tags_in(written(dataset, order, explicit=explicit), order, explicit=explicit)
    assert as_read(tags) == as_written(dataset)


@given(datasets(depth=1), st.booleans())
def test_an_unknown_sequence_holds_implicit_items_in_an_explicit_file(item, is_undefined):
    dataset = Dataset()
    dataset.ContentSequence = [item]
    dataset["ContentSequence"].is_undefined_length = is_undefined
    implicit = written(dataset, explicit=False)
    (found,) = tags_in(implicit[:4] + b"UN\0\0" + implicit[4:]).items("ContentSequence")
    assert as_read(found) == as_written(item)


def test_a_sequence_that_never_ends_is_refused():
    dataset = Dataset()
    dataset.ContentSequence = [Dataset()]
    dataset["ContentSequence"].is_undefined_length = True
    with pytest.raises(EOFError, match="cut short"):
        tags_in(written(dataset).removesuffix(END_OF_SEQUENCE))


def item(content, length=None, tag=b"\xfe\xff\0\xe0"):
    return tag + struct.pack("<l", len(content) if length is None else length) + content


def sequence(content, *, delimited, vr=b"SQ"):
    length, end = (-1, END_OF_SEQUENCE) if delimited else (len(content), b"")
    return struct.pack("<HH2s2xl", 0x0040, 0xA730, vr, length) + content + end


INTERCEPT, SLOPE = text_element("RescaleIntercept", "-1024"), text_element("RescaleSlope", "1.25")
AFTER = text_element("ContentLabel", "AFTER")


@pytest.mark.parametrize("delimited", [False, True])
@pytest.mark.parametrize(
    "content",
    [
        item(INTERCEPT + SLOPE, len(INTERCEPT + SLOPE) - 2),
        item(INTERCEPT + SLOPE) + END_OF_ITEM,
        item(INTERCEPT + SLOPE, -1) + 2 * END_OF_ITEM,
        item(INTERCEPT + END_OF_SEQUENCE + SLOPE),
        item(INTERCEPT + END_OF_SEQUENCE + SLOPE, -1) + END_OF_ITEM,
        item(INTERCEPT + SLOPE, tag=b"\xff\xfe\xe0\0"),
    ],
    ids=["short", "needless delimiter", "two delimiters", "stray", "stray in undefined", "swapped tag"],
)
def test_a_carelessly_written_item_keeps_its_whole_values(content, delimited):
    tags = tags_in(sequence(content, delimited=delimited) + END_OF_ITEM + AFTER)
    (found,) = tags.items("ContentSequence")
    assert (found.number("RescaleIntercept"), found.number("RescaleSlope")) == (-1024, 1.25)
    assert tags.text("ContentLabel") == "AFTER"


@pytest.mark.parametrize(
    "content", [item(INTERCEPT + SLOPE)[:-2], item(INTERCEPT) + SLOPE], ids=["value cut", "value left over"]
)
def test_an_item_that_would_lose_a_value_is_refused_before_any_is_given(content):
    with pytest.raises((EOFError, ValueError), match="item"):
        tags_in(sequence(content, delimited=False)).items("ContentSequence")


@pytest.mark.parametrize("content", [b"no items", item(b"") + item(END_OF_SEQUENCE)])
def test_bytes_of_undefined_length_end_at_their_own_delimiter(content):
    assert tags_in(sequence(content, delimited=True, vr=b"OB") + AFTER).text("ContentLabel") == "AFTER"


@given(st.lists(st.dictionaries(st.integers(1, 4), st.sampled_from([b"", b"a", b"\xe9"]))))
def test_a_recalled_answer_is_the_one_that_reading_would_give(slices):
    def read(tags):
        return tags.text(1, 2) if 3 in tags else tags.text(4)

    recall = recalled(read)
    for values in slices:
        for encoding in ("latin_1", "iso8859_5"):
            tags = Tags({tag: (value, b"", "<") for tag, value in values.items()}, [encoding])
            assert recall(tags) == read(tags)


def test_each_slice_of_a_series_keeps_what_is_its_own(tmp_path):
    series = make_series(slices=3, AcquisitionDate="20260301", AcquisitionTime="090000")
    series[1].update({"RescaleIntercept": -1024, "AcquisitionTime": "090001", "PatientName": "Other^One"})
    headers = [read_header(path) for path in save(series, tmp_path)]
    assert [header.groups[0].frames[0].rescale.intercept for header in headers] == [0, -1024, 0]
    assert [header.info.acquired_at.second for header in headers] == [0, 1, 0]
    assert [header.info.patient.name[0] for header in headers] == ["T", "O", "T"]
