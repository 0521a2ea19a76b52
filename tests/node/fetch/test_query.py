"""C-FIND against an archive whose matching is wrong."""

import threading
from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pynetdicom import build_context, evt

from conversion.export.files import item
from node.fetch.query import STUDY_ROOT_FIND, find_series, id_key
from node.network.transport import Entity
from node.send.errors import PermanentError
from node.send.link import connect
from node.settings import DicomSettings
from node.site.endpoints import DimseEndpoint
from tests.node.clinic import LOOPBACK

STUDIES = {"1.1": "A", "1.2": "B", "1.3": "A\\B", "": "A", "1.4\\1.2": "A"}


def answer_with_everything(event):
    query = event.identifier
    for uid, patient_id in STUDIES.items():
        if query.StudyInstanceUID in ("", uid):
            for series_uid in (
                (f"{uid}.1", "", "1.2.1\\1.1.1") if query.QueryRetrieveLevel == "SERIES" else [""]
            ):
                yield (
                    0xFF00,
                    item(
                        PatientID=patient_id,
                        StudyInstanceUID=uid,
                        SeriesInstanceUID=series_uid,
                        Modality="MR",
                    ),
                )


@pytest.fixture(scope="module")
def find():
    entity = Entity("PACS", timeout_s=60)
    entity.add_supported_context(STUDY_ROOT_FIND)
    server = entity.start_server(
        (LOOPBACK, 0), block=False, evt_handlers=[(evt.EVT_C_FIND, answer_with_everything)]
    )
    endpoint = DimseEndpoint(ae_title="PACS", host=LOOPBACK, port=server.server_address[1])

    def find(patient_id):
        with connect(DicomSettings(), endpoint, [build_context(STUDY_ROOT_FIND)], threading.Event()) as link:
            return [series.uid for series in find_series(link, patient_id, ["MR"], lambda study: True)]

    yield find
    entity.shutdown()


@pytest.mark.parametrize(
    ("patient_id", "found"), [("A", ["1.1.1"]), ("A\\B", ["1.3.1"]), ("*", []), ("a", [])]
)
def test_only_single_uids_of_exactly_this_patient_are_kept(find, patient_id, found):
    assert find(patient_id) == found


def test_a_flood_of_answers_is_refused(find, monkeypatch):
    monkeypatch.setattr("node.fetch.query.MAX_ANSWERS", 2)
    with pytest.raises(PermanentError, match="over 2 answers"):
        find("A")


@given(st.text("Ab1*?\\^é", min_size=1, max_size=64))
def test_a_key_is_one_value_that_matches_its_id_and_no_longer_one(patient_id):
    key = id_key(patient_id)
    assert "\\" not in key
    assert fnmatchcase(patient_id, key)
    assert not fnmatchcase(patient_id + "1", key)
