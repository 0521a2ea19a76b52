"""The tables of the conformance statement say what the code does."""

import re
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from pydicom import dcmread
from pydicom.uid import UID, AllTransferSyntaxes, CTImageStorage
from pynetdicom import build_context, sop_class

from conversion.dicom.encoded import LOSSLESS_SYNTAXES
from conversion.export.files import item
from node.commitment.terms import Answer, Failure
from node.fetch.query import STUDY_ROOT_FIND, find_series
from node.fetch.retrieve import STUDY_ROOT_MOVE
from node.network.transport import COMMITMENT, UNCOMPRESSED, VERIFICATION
from node.receive.receiver import Receiver
from node.receive.refusals import Status
from node.send.errors import PermanentError, TransientError
from node.send.files import remark_on
from node.settings import DicomSettings
from tests.conversion.export.outputs import export_every_kind, source
from tests.node.clinic import as_scanner

STATEMENT = (Path(__file__).parents[2] / "docs" / "conformance.md").read_text()


def table(heading):
    section = STATEMENT.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = [line.strip("| ").split(" | ") for line in re.findall(r"^\|.*", section, re.MULTILINE)][2:]
    assert rows
    return rows


@pytest.fixture
def port(clinic):
    return clinic.enter_context(closing(Receiver(clinic.home, DicomSettings(port=0)))).port


def accepted(port, contexts):
    association = as_scanner(port, contexts)
    association.release()
    return association.accepted_contexts


@pytest.mark.parametrize("heading", ["Services", "Transfer syntaxes"])
def test_names_go_with_their_uids(heading):
    assert all(UID(uid).name == name for name, uid, *_ in table(heading))


def test_the_node_accepts_the_listed_classes_and_no_others(port):
    known = [one for one in vars(sop_class).values() if isinstance(one, sop_class.SOPClass)]
    offers = ([VERIFICATION, *known[start : start + 127]] for start in range(0, len(known), 127))
    served = {
        one.abstract_syntax for offer in offers for one in accepted(port, list(map(build_context, offer)))
    }
    assert served == {uid for _, uid, _, scp in table("Services") if scp == "yes"}


def test_the_node_uses_the_listed_classes(tmp_path):
    paths = export_every_kind(tmp_path, source(tmp_path, "ct"), source(tmp_path, "mr_t1"))
    used = {dcmread(path).SOPClassUID for path in paths}
    used |= {VERIFICATION, COMMITMENT, STUDY_ROOT_FIND, STUDY_ROOT_MOVE}
    assert used == {uid for _, uid, scu, _ in table("Services") if scu == "yes"}


def test_the_listed_syntaxes_are_accepted_in_their_order_and_no_others(port):
    rows = table("Transfer syntaxes")
    listed = [uid for _, uid, *_ in rows]
    alone = accepted(port, [build_context(CTImageStorage, one) for one in AllTransferSyntaxes])
    assert {one.transfer_syntax[0] for one in alone} == set(listed)
    offers = [build_context(CTImageStorage, listed[start:][::-1]) for start in range(len(listed))]
    assert [one.transfer_syntax[0] for one in accepted(port, offers)] == listed
    assert {uid for _, uid, fate, _ in rows if fate == "used"} == set(LOSSLESS_SYNTAXES)
    assert {uid for _, uid, _, sent in rows if sent == "yes"} == set(UNCOMPRESSED)


def test_the_association_parameters_are_those_that_a_peer_sees(port):
    association, defaults = as_scanner(port, [build_context(VERIFICATION)]), DicomSettings()
    association.release()
    node = association.acceptor
    seen = (node.implementation_class_uid, node.implementation_version_name)
    seen += (node.primitive.application_context_name, node.maximum_length)
    seen += (defaults.ae_title, defaults.port, defaults.max_associations, defaults.timeout_s)
    assert [value for _, value in table("Associations")] == list(map(str, seen))


def test_each_rejection_has_its_listed_numbers(clinic, monkeypatch):
    def rejection(**options):
        answer = as_scanner(receiver.port, [build_context(VERIFICATION)], **options).acceptor.primitive
        return [str(answer.result), str(answer.result_source), str(answer.diagnostic)]

    receiver = clinic.enter_context(closing(Receiver(clinic.home, DicomSettings(port=0, max_associations=1))))
    first = as_scanner(receiver.port, [build_context(VERIFICATION)])
    too_many = rejection()
    first.release()
    receiver = clinic.enter_context(closing(Receiver(clinic.home, DicomSettings(port=0))))
    seen = [rejection(title="STRANGER"), rejection(called="ANOTHER"), too_many]
    monkeypatch.setattr(clinic.home, "reading", None)
    assert [numbers for _, *numbers in table("Rejections")] == [*seen, rejection()]


@pytest.mark.parametrize(
    ("heading", "codes"),
    [
        ("Storage as SCP", Status),
        ("Storage commitment as SCP", Answer),
        ("Commitment failure reasons", Failure),
    ],
)
def test_the_listed_codes_are_all_that_the_node_answers(heading, codes):
    assert [int(code, 16) for code, _ in table(heading)] == sorted(codes)


def test_each_status_has_its_listed_effect_on_a_delivery():
    def effect(status):
        try:
            return "goes on, with an alert" if remark_on(int(status, 16)) else "goes on"
        except TransientError:
            return "is tried again"
        except PermanentError:
            return "fails"

    for statuses, listed in table("Storage as SCU"):
        assert {effect(status) for status in statuses.split(", ")} == {listed}


def test_queries_have_the_listed_keys():
    used = {}

    def record(query, model):
        for element in query:
            key = (query.QueryRetrieveLevel, element.keyword)
            used[key] = used.get(key, False) or not element.is_empty
        return [(item(Status=0xFF00), item(PatientID="A", StudyInstanceUID="1.2")), (item(Status=0), None)]

    link = SimpleNamespace(require=lambda model: None, association=SimpleNamespace(send_c_find=record))
    find_series(link, "A", ["MR"], lambda study: True)
    levels = {(level, "QueryRetrieveLevel"): True for level in ("STUDY", "SERIES")}
    assert used == levels | {(level, key): matches == "yes" for level, key, matches in table("Query keys")}
