"""STOW-RS against a scripted server. HTTPS is tested here, since it crashes Debian's Orthanc 1.10."""

import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from conversion.export.files import item
from node.send.errors import PermanentError, TransientError
from node.send.web import post_files
from node.settings import DicomSettings
from node.site.endpoints import WebEndpoint
from tests.dicom_files import make_series, save
from tests.interop.peers import make_certificate
from tests.node.clinic import LOOPBACK


@contextmanager
def web_server(code, answer, *, tls=None):
    """Yields its address, and the Authorization header of each request."""
    logins = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            logins.append(self.headers["Authorization"])
            self.send_response(code)
            self.send_header("Content-Type", "application/dicom+json; charset=utf-8")
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps(answer.to_json_dict()).encode())

    with HTTPServer((LOOPBACK, 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"{'https' if tls else 'http'}://{LOOPBACK}:{server.server_port}", logins
        finally:
            server.shutdown()


@pytest.fixture
def images(tmp_path):
    series = make_series(slices=2)
    return save(series, tmp_path / "images"), [dataset.SOPInstanceUID for dataset in series]


def listing(*stored, failed=(), reason=0):
    return item(
        ReferencedSOPSequence=[item(ReferencedSOPInstanceUID=one) for one in stored],
        FailedSOPSequence=[item(ReferencedSOPInstanceUID=one, FailureReason=reason) for one in failed],
    )


@pytest.mark.parametrize(
    ("code", "reason", "fault"),
    [
        (200, None, PermanentError),
        (202, 0xA700, TransientError),
        (202, 0xC000, PermanentError),
        (307, None, PermanentError),
        (409, 0xC000, PermanentError),
        (503, None, TransientError),
    ],
)
def test_a_file_that_the_answer_does_not_list_as_stored_is_not_sent(images, code, reason, fault):
    paths, uids = images
    with web_server(code, listing(uids[0], failed=uids[1:] if reason else (), reason=reason)) as (
        url,
        logins,
    ):
        with pytest.raises(fault):
            list(post_files(DicomSettings(), WebEndpoint(url=url), paths))
        assert len(logins) == 1


def test_a_token_goes_only_to_a_trusted_server(images, tmp_path):
    paths, uids = images
    for name in ("node", "peer"):
        make_certificate(tmp_path, name)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "node.crt")
    tls.load_cert_chain(tmp_path / "peer.crt", tmp_path / "peer.key")
    tls.verify_mode = ssl.CERT_REQUIRED
    (tmp_path / "token").write_text("abc.def\n")
    ours = {"certificate_file": str(tmp_path / "node.crt"), "key_file": str(tmp_path / "node.key")}
    with web_server(200, listing(*uids), tls=tls) as (url, logins):
        endpoint = WebEndpoint(url=url, secret_file=str(tmp_path / "token"))
        with pytest.raises(TransientError, match="TLS"):
            list(post_files(DicomSettings(**ours), endpoint, paths))
        trusting = DicomSettings(**ours, trusted_file=str(tmp_path / "peer.crt"))
        assert list(post_files(trusting, endpoint, paths)) == [None, "", ""]
    assert logins == ["Bearer abc.def"]


@pytest.mark.parametrize(
    "options",
    [
        ("--url", f"https://ann:hunter2@{LOOPBACK}/dicom-web"),
        ("--url", f"https://{LOOPBACK}/dicom-web?token=hunter2"),
        ("--url", f"https://{LOOPBACK}/dicom-web", "--user", "ann:hunter2"),
        ("--url", f"https://{LOOPBACK}/dicom-web", "--user", "ann"),
        ("--url", f"https://{LOOPBACK}/dicom-web", "--commit"),
        ("--url", f"ftp://{LOOPBACK}"),
        ("--folder", "out", "--port", 104),
        (),
    ],
)
def test_a_bad_address_is_refused_without_repeating_a_credential(rhonode, options):
    assert "hunter2" not in rhonode("destination", "add", "web", "--kind", "pacs", *options, expect=2).err
