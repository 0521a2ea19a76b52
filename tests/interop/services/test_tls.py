"""TLS in both directions, with DCMTK and Orthanc as the other side."""

import socket
import threading
from contextlib import closing

import numpy as np
import pytest

from conversion.errors import InputError
from node.receive.receiver import Receiver
from node.send.store import store_files
from node.site.endpoints import DimseEndpoint
from node.site.sources import add_source
from tests.dicom_files import make_series, save
from tests.interop.peers import echoscu, orthanc, storescp, storescu
from tests.node.clinic import LOOPBACK, PHYSICIST, scan, until


def tls_options(certificates, name, *, trusting="node"):
    identity = ["+tls", f"{certificates / name}.key", f"{certificates / name}.crt"] if name else ["+tla"]
    return [*identity, "+cf", f"{certificates / trusting}.crt"]


def listen(clinic, **changes):
    settings = clinic.home.settings.dicom.model_copy(update={"port": 0} | changes)
    return clinic.enter_context(closing(Receiver(clinic.home, settings))).port


def add_tls_destination(rhonode, peer, *options):
    address = ("--ae-title", peer.ae_title, "--host", LOOPBACK, "--port", peer.port)
    rhonode("destination", "add", "secure", "--kind", "pacs", *address, "--tls", *options)


@pytest.mark.parametrize(
    ("mode", "admitted"),
    [
        ("off", {"plain"}),
        ("allowed", {"plain", "anonymous", "peer", "stranger"}),
        ("required", {"anonymous", "peer", "stranger"}),
        ("mutual", {"peer"}),
    ],
)
def test_each_mode_admits_its_senders(clinic, certificates, mode, admitted):
    port = listen(clinic, tls=mode)
    senders = {"plain": [], "anonymous": tls_options(certificates, None)}
    senders |= {name: tls_options(certificates, name) for name in ("peer", "stranger")}
    answers = {name: echoscu(port, *options, called="RHONODE") for name, options in senders.items()}
    assert {name for name, answer in answers.items() if answer.returncode == 0} == admitted


def test_stalled_handshakes_keep_no_sender_out(clinic, certificates, tmp_path):
    port = listen(clinic, tls="mutual", max_associations=2)
    stalled = [clinic.enter_context(socket.create_connection((LOOPBACK, port))) for _ in range(10)]
    for connection in stalled:
        connection.sendall(b"\x16\x03\x01")
    storescu(port, save(scan("mr_t1"), tmp_path / "scan"), *tls_options(certificates, "peer"))
    assert clinic.instance_count() == 15
    # The node is still waiting for the first of them, so the sender did not get in by outlasting it.
    with pytest.raises(BlockingIOError):
        stalled[0].recv(1, socket.MSG_DONTWAIT)


def test_a_stalled_handshake_is_cut_off(clinic):
    with socket.create_connection((LOOPBACK, listen(clinic, tls="required", timeout_s=0.2)), 60) as stalled:
        stalled.sendall(b"\x16\x03\x01")
        assert stalled.recv(1) == b""


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"certificate_file": ""}, "needs a certificate"),
        ({"trusted_file": ""}, "whom to trust"),
        ({"key_file": "absent.key"}, "no such file"),
    ],
)
def test_a_fault_in_the_certificates_stops_the_node_from_starting(clinic, changes, cause):
    with pytest.raises(InputError, match=cause):
        listen(clinic, tls="mutual", **changes)


def test_a_result_reaches_a_storescp_that_demands_our_certificate(clinic, certificates, rhonode, tmp_path):
    as_node = tls_options(certificates, "node", trusting="peer")
    with storescp(tmp_path / "tps", *tls_options(certificates, "peer"), "-rc", echo_options=as_node) as peer:
        add_tls_destination(rhonode, peer)
        clinic.rule(send_to=["secure"])
        clinic.serve()
        clinic.send(scan("mr_t1"))
        clinic.await_state("delivered")
        assert len(peer.datasets()) == 15


@pytest.mark.parametrize(
    ("name", "trusting", "cause"),
    [("stranger", "node", "self-signed"), ("misnamed", "node", "mismatch"), ("peer", "peer", "unknown ca")],
)
def test_a_failed_handshake_names_its_cause(clinic, certificates, rhonode, tmp_path, name, trusting, cause):
    options, welcome = (
        tls_options(certificates, name, trusting=trusting),
        tls_options(certificates, trusting, trusting=name),
    )
    with storescp(tmp_path / "tps", *options, "-rc", echo_options=welcome) as peer:
        add_tls_destination(rhonode, peer)
        assert cause in rhonode("destination", "echo", "secure", expect=2).err


@pytest.mark.parametrize("clinic", [{"dicom.tls": "'mutual'"}], indirect=True, ids=[""])
def test_fetching_and_both_commitments_work_over_tls(clinic, certificates, rhonode, tmp_path):
    with orthanc(
        tmp_path / "pacs",
        echo_options=tls_options(certificates, "node", trusting="peer"),
        DicomTlsEnabled=True,
        DicomTlsCertificate=str(certificates / "peer.crt"),
        DicomTlsPrivateKey=str(certificates / "peer.key"),
        DicomTlsTrustedCertificates=str(certificates / "node.crt"),
    ) as pacs:
        add_source(clinic.home, pacs.ae_title, LOOPBACK, PHYSICIST, commit_port=pacs.port)
        add_tls_destination(rhonode, pacs, "--commit")
        clinic.rule(send_to=["secure"])
        clinic.serve()
        pacs.register_node(clinic.port, UseDicomTls=True)
        pacs.upload(images := scan("mr_t1"))
        rhonode("fetch", "secure", "--patient", images[0].PatientID)
        assert "committed" in clinic.await_state("delivered")["reason"]
        request = {"DicomInstances": [[image.SOPClassUID, image.SOPInstanceUID] for image in images]}
        path = pacs.call("POST", "/modalities/node/storage-commitment", json=request).json()["Path"]
        until(lambda: pacs.get(path).json()["Status"] == "Success")


def test_objects_of_many_pdus_cross_tls_intact_both_ways(clinic, certificates, tmp_path):
    voxels = np.random.default_rng(0).integers(0, 2000, (3, 1024, 1536), dtype=np.int16)
    paths = save(images := make_series(slices=3, voxels=voxels), tmp_path / "scan")
    storescu(listen(clinic, tls="mutual"), paths, *tls_options(certificates, "peer"))
    received = [path for path in clinic.home.instances_folder.rglob("*.dcm") if path.stat().st_size]
    as_node = tls_options(certificates, "node", trusting="peer")
    with storescp(tmp_path / "tps", *tls_options(certificates, "peer"), echo_options=as_node) as peer:
        endpoint = DimseEndpoint(ae_title=peer.ae_title, host=LOOPBACK, port=peer.port, tls=True)
        list(store_files(clinic.home.settings.dicom, endpoint, received, threading.Event()))
        assert {one.PixelData for one in peer.datasets()} == {one.PixelData for one in images}
