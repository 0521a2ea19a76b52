"""The receiver over real sockets."""

import errno
import gc
import socket
import sqlite3
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from copy import deepcopy
from pathlib import Path

import numpy as np
import psutil
import pytest
from pydicom import dcmread, uid
from pynetdicom import build_context
from pynetdicom.dsutils import encode

from node.cases.decisions import choose_series
from node.cases.series import list_series
from node.matching.matcher import Matcher
from node.network.commands import Field, store_request
from node.network.fragments import COMMAND, LAST, as_pdus
from node.network.messages import one_fragment
from node.network.transport import VERIFICATION, socket_of
from node.receive.receiver import Receiver
from node.send.link import Link
from node.send.store import store_files
from node.settings import DicomSettings
from node.site.endpoints import DimseEndpoint
from node.site.sources import add_source, remove_source
from tests.dicom_files import enhanced, make_series, save
from tests.node.clinic import LOOPBACK, PHYSICIST, as_scanner, contexts_for, scan, send, until


@pytest.fixture
def receiving(open_clinic):
    """A clinic that only receives. Matching happens when the test asks."""

    def start(settings=None):
        clinic = open_clinic({"matching.quiet_s": 0, "dicom.port": 0} | (settings or {}))
        receiver = clinic.enter_context(closing(Receiver(clinic.home, clinic.home.settings.dicom)))
        clinic.port = receiver.port
        clinic.destination("tps")
        return clinic

    return start


def stored_files(clinic):
    return [path for path in clinic.home.instances_folder.glob("*/*") if size_of(path)]


def size_of(path):
    """Empty files await the next objects, and an aborted one may go at any moment."""
    with suppress(FileNotFoundError):
        return path.stat().st_size


def send_more_than_is_held(association):
    for _ in range(9):
        association.dul.send_pdu(one_fragment(1, bytes(2**19 + 1)))


def await_cut_off(clinic):
    until(lambda: clinic.match() or "broke off" in clinic.case()["reason"])
    assert clinic.case()["state"] == "held"


def echoes(port, **options):
    association = as_scanner(port, [build_context(VERIFICATION)], **options)
    answered = association.is_established and association.send_c_echo().Status == 0
    association.release()
    return answered


def test_only_a_registered_title_at_its_host_calling_our_title_gets_in(receiving):
    clinic = receiving()
    add_source(clinic.home, "ELSEWHERE", "127.0.0.2", PHYSICIST)
    add_source(clinic.home, "BY_NAME", "localhost", PHYSICIST)
    assert echoes(clinic.port)
    assert echoes(clinic.port, title="BY_NAME")
    for options in ({"title": "STRANGER"}, {"title": "ELSEWHERE"}, {"called": "ANOTHER"}):
        assert not echoes(clinic.port, **options)
    remove_source(clinic.home, "SCANNER", PHYSICIST)
    assert not echoes(clinic.port)


@pytest.mark.parametrize(
    "syntax",
    [
        uid.ImplicitVRLittleEndian,
        uid.ExplicitVRLittleEndian,
        uid.DeflatedExplicitVRLittleEndian,
        uid.RLELossless,
        uid.JPEGLSLossless,
    ],
)
def test_an_object_is_stored_as_received(receiving, syntax):
    clinic = receiving()
    (dataset,) = make_series(slices=1, PatientName="山田^太郎")
    if syntax.is_compressed:
        dataset.compress(syntax)
    dataset.file_meta.TransferSyntaxUID = syntax
    clinic.send([dataset])
    (path,) = stored_files(clinic)
    assert path.read_bytes().endswith(encode(dataset, syntax.is_implicit_VR, True, syntax.is_deflated))
    stored = dcmread(path)
    assert (stored.file_meta.TransferSyntaxUID, stored.PatientName) == (syntax, "山田^太郎")


def test_the_file_and_its_folder_are_synced_before_the_row_exists(receiving, monkeypatch):
    clinic, synced = receiving(), []

    def note(descriptor):
        path, rows = Path(f"/proc/self/fd/{descriptor}").resolve(), clinic.instance_count()
        facts = {("name", one) for one in path.iterdir()} if path.is_dir() else {(size_of(path), path)}
        synced.extend((fact, rows) for fact in facts)

    monkeypatch.setattr("os.fsync", note)
    series = scan("ct", slices=9)
    clinic.send(series)
    assert clinic.instance_count() == len(stored_files(clinic)) == 9
    for path in stored_files(clinic):
        for fact in (("name", path), (size_of(path), path)):
            assert min(rows for noted, rows in synced if noted == fact) < dcmread(path).InstanceNumber


def test_an_abort_within_slice_20_and_a_full_resend_give_40_instances_and_one_case(receiving):
    clinic, series = receiving(), scan("mr_t1", slices=40)
    clinic.rule()
    association = as_scanner(clinic.port, contexts_for(series))
    for dataset in series[:19]:
        association.send_c_store(dataset)
    request = store_request(20, series[19].SOPClassUID, series[19].SOPInstanceUID)
    association.dul.send_pdu(one_fragment(1, b"\3" + request))
    send_more_than_is_held(association)
    until(lambda: len(stored_files(clinic)) == 20)
    association.abort()
    until(lambda: len(stored_files(clinic)) == 19)
    await_cut_off(clinic)
    clinic.send(series)
    clinic.match()
    assert clinic.instance_count() == len(stored_files(clinic)) == 40
    assert [case["state"] for case in clinic.cases()] == ["queued"]


def test_an_abort_between_slices_holds_the_case_until_the_sender_resumes(receiving):
    clinic, series = receiving(), scan("mr_t1", slices=20)
    clinic.rule()
    association = as_scanner(clinic.port, contexts_for(series))
    for dataset in series[:16]:
        association.send_c_store(dataset)
    association.abort()
    await_cut_off(clinic)
    clinic.send(series[16:])
    clinic.match()
    assert (clinic.case()["state"], clinic.alerts()) == ("queued", [])


def test_an_abort_that_is_noticed_after_the_resend_holds_nothing(receiving):
    clinic, series = receiving(), scan("mr_t1")
    clinic.rule()
    association = as_scanner(clinic.port, contexts_for(series))
    association.send_c_store(series[0])
    clinic.send(series)
    clinic.match()
    association.abort()
    until(Matcher(clinic.home).step)
    assert clinic.case()["state"] == "queued"


def test_a_refused_end_slice_holds_the_case_until_someone_chooses(receiving):
    clinic, series = receiving(), scan("mr_t1", slices=20)
    clinic.rule()
    series[-1].PixelData = b"\0\0"
    assert send(clinic.port, series)[-1].Status == 0xC000
    await_cut_off(clinic)
    choose_series(clinic.home, 1, [series[0].SeriesInstanceUID], PHYSICIST)
    assert clinic.case()["state"] == "queued"


def test_idle_associations_and_bare_connects_leave_nothing_behind(receiving):
    clinic = receiving({"dicom.timeout_s": 5, "dicom.max_associations": 20})
    assert echoes(clinic.port)
    process = psutil.Process()
    threads, descriptors, memory = threading.active_count(), process.num_fds(), process.memory_info().rss
    idle = [as_scanner(clinic.port, [build_context(VERIFICATION)]) for _ in range(15)]
    assert echoes(clinic.port)
    for count in range(2000):
        with socket.create_connection((LOOPBACK, clinic.port)) as probe:
            if count % 200 == 0:
                probe.sendall(b"\1\0\0" if count % 400 else b"GET / HTTP/1.0\r\n\r\n")
    assert echoes(clinic.port)
    until(lambda: not any(association.is_alive() for association in idle))
    # The database keeps a few connections of two descriptors each.
    until(lambda: threading.active_count() <= threads and process.num_fds() <= descriptors + 8)
    gc.collect()
    assert process.memory_info().rss < memory + 50 * 2**20


def test_a_sender_beyond_the_limit_of_associations_is_told_to_come_back(receiving):
    clinic = receiving({"dicom.max_associations": 1})
    first, second = (as_scanner(clinic.port, [build_context(VERIFICATION)]) for _ in range(2))
    assert second.acceptor.primitive.result_str == "Rejected Transient"
    first.release()
    until(lambda: echoes(clinic.port))


def test_a_600_mb_object_passes_through_little_memory(receiving, tmp_path):
    clinic, (frames, side) = receiving(), (72, 2048)
    dataset = enhanced(make_series(slices=frames))
    dataset.Rows = dataset.Columns = side
    del dataset.PixelData
    (path,) = save([dataset], tmp_path)
    size = 2 * frames * side * side
    with path.open("ab") as file:
        file.write(b"\xe0\x7f\x10\0OW\0\0" + size.to_bytes(4, "little"))
        file.truncate(file.tell() + size)
    node = DimseEndpoint(ae_title="RHONODE", host=LOOPBACK, port=clinic.port)
    tracemalloc.start()
    try:
        list(store_files(DicomSettings(ae_title="SCANNER"), node, [path], threading.Event()))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    (stored,) = stored_files(clinic)
    assert stored.stat().st_size > 600e6 > 20 * peak
    stored.unlink()


def test_an_object_over_the_limit_is_refused_and_the_next_is_stored(receiving):
    clinic = receiving({"dicom.max_object_mb": 1})
    large = make_series(voxels=np.zeros((1, 1024, 1024), np.int16))
    refused, stored = send(clinic.port, [*large, *scan("ct", slices=1)])
    assert (refused.Status, refused.ErrorComment) == (0xA700, "The object is over the limit of 1 MB.")
    assert (stored.Status, len(stored_files(clinic))) == (0, 1)


@pytest.mark.filterwarnings("ignore:Invalid value for VR UI")
@pytest.mark.parametrize(
    "fault", [{"SOPInstanceUID": "../x"}, {"SeriesInstanceUID": "../x"}, {"PixelData": b"\0\0"}]
)
def test_a_faulty_object_is_refused_and_nothing_is_written(receiving, tmp_path, fault):
    clinic = receiving()
    (response,) = send(clinic.port, make_series(slices=1, **fault))
    assert response.Status == 0xC000
    assert response.ErrorComment.startswith("The ")
    assert (clinic.instance_count(), stored_files(clinic), list(tmp_path.rglob("x*"))) == (0, [], [])


def test_a_nearly_full_disk_refuses_with_a700(receiving):
    clinic = receiving({"dicom.min_free_disk_mb": 10**12})
    (response,) = send(clinic.port, scan("ct", slices=1))
    assert (response.Status, clinic.instance_count()) == (0xA700, 0)


def test_a_sync_that_fails_is_refused_with_a700(receiving, monkeypatch):
    clinic = receiving()

    def fail(descriptor):
        raise OSError(errno.EIO, "Input/output error")

    clinic.send(scan("ct", slices=2))
    monkeypatch.setattr("os.fsync", fail)
    (response,) = send(clinic.port, scan("ct", slices=1))
    assert (response.Status, clinic.instance_count(), len(stored_files(clinic))) == (0xA700, 2, 2)


def test_a_locked_database_refuses_with_a700_and_then_recovers(receiving, monkeypatch):
    monkeypatch.setattr("db.database.LOCK_WAIT_S", 0.1)
    clinic, series = receiving(), scan("ct", slices=1)
    with closing(sqlite3.connect(clinic.home.database_file)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert send(clinic.port, series)[0].Status == 0xA700
    assert stored_files(clinic) == []
    clinic.send(series)
    assert clinic.instance_count() == 1


def test_the_same_image_in_another_syntax_is_a_duplicate(receiving):
    clinic, (dataset,) = receiving(), scan("ct", slices=1)
    again = deepcopy(dataset)
    again.compress(uid.RLELossless, generate_instance_uid=False)
    again.InstitutionName = "Added by an archive"
    clinic.send([dataset])
    clinic.send([again])
    assert (len(stored_files(clinic)), clinic.alerts()) == (1, [])


def test_a_deleted_file_comes_back_when_it_is_sent_again(receiving):
    clinic, series = receiving(), scan("ct", slices=1)
    clinic.send(series)
    stored_files(clinic)[0].unlink()
    clinic.send(series)
    assert clinic.instance_count() == len(stored_files(clinic)) == 1


@pytest.mark.parametrize("change", [{"PixelData": bytes(range(128))}, {"PatientID": "P2"}])
def test_the_same_uid_with_other_content_is_quarantined_and_holds_the_case(receiving, change):
    clinic, series = receiving(), scan("mr_t1")
    clinic.rule()
    clinic.send(series)
    clinic.match()
    choose_series(clinic.home, 1, [series[0].SeriesInstanceUID], PHYSICIST)
    before = {path: path.read_bytes() for path in stored_files(clinic)}
    series[3].update(change)
    assert [response.Status for response in send(clinic.port, [series[3]] * 2)] == [0x0111] * 2
    clinic.match()
    assert {path: path.read_bytes() for path in stored_files(clinic)} == before
    (kept,) = clinic.home.quarantine_folder.iterdir()
    assert dcmread(kept) == series[3]
    assert "in quarantine" in clinic.case()["reason"]
    assert sorted(clinic.alerts()) == ["held", "quarantine"]


def test_eight_senders_and_the_command_line_write_at_once(receiving, rhonode):
    clinic = receiving()
    shared = scan("ct", slices=5)
    loads = [[*deepcopy(shared), *scan("mr_t1", PatientID=f"P{number}")] for number in range(8)]
    with ThreadPoolExecutor(8) as senders:
        sending = [senders.submit(clinic.send, load) for load in loads]
        for number in range(10):
            rhonode("source", "add", f"OTHER{number}", "--host", LOOPBACK)
    for sender in sending:
        sender.result()
    clinic.match()
    assert len(stored_files(clinic)) == 125
    assert sorted(volume["shape"][0] for volume in list_series(clinic.home)) == [5] + [15] * 8


def test_an_object_in_many_small_pdus_is_stored_whole(receiving):
    clinic, (dataset,) = receiving(), scan("ct", slices=1)
    association, content = as_scanner(clinic.port, contexts_for([dataset])), encode(dataset, False, True)
    request = store_request(1, dataset.SOPClassUID, dataset.SOPInstanceUID)
    association.dul.send_pdu(one_fragment(1, b"\3" + request))
    for start in range(0, len(content), 100):
        pair = one_fragment(1, b"\0" + content[start : start + 50])
        last = b"\2" if start + 100 >= len(content) else b"\0"
        pair.presentation_data_value_list.append((1, last + content[start + 50 : start + 100]))
        association.dul.send_pdu(pair)
    until(clinic.instance_count)
    association.abort()
    assert [dcmread(path) for path in stored_files(clinic)] == [dataset]


def test_a_sender_that_stalls_within_an_object_is_cut_off_and_leaves_nothing(receiving):
    clinic, (dataset,) = receiving({"dicom.timeout_s": 1}), scan("ct", slices=1)
    association = as_scanner(clinic.port, contexts_for([dataset]))
    request = store_request(1, dataset.SOPClassUID, dataset.SOPInstanceUID)
    association.dul.send_pdu(one_fragment(1, b"\3" + request))
    send_more_than_is_held(association)
    until(lambda: stored_files(clinic))
    until(lambda: not association.is_alive() and not stored_files(clinic))
    clinic.send([dataset])


def test_objects_that_come_in_one_block_are_stored_and_an_echo_may_follow(receiving):
    clinic, series = receiving(), scan("ct", slices=3)
    association = as_scanner(clinic.port, [*contexts_for(series), build_context(VERIFICATION)])
    block = b"".join(
        as_pdus(1, content, control, max_pdu_bytes=100)
        for dataset in series
        for content, control in (
            (store_request(1, dataset.SOPClassUID, dataset.SOPInstanceUID), COMMAND | LAST),
            (encode(dataset, False, True), LAST),
        )
    )
    link = Link(association, threading.Event())
    socket_of(association).send_all(block)
    assert [link._await_response().number(Field.STATUS) for _ in series] == [0] * 3
    assert association.send_c_echo().Status == 0
    association.release()
    assert (association.is_released, clinic.instance_count()) == (True, 3)


def test_an_ended_association_keeps_no_buffer(receiving):
    clinic = receiving()
    association = as_scanner(clinic.port, [build_context(VERIFICATION)])
    assert socket_of(association)._buffer
    association.release()
    until(lambda: not socket_of(association)._buffer)
