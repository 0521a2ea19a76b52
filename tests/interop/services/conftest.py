"""One Orthanc for all these tests, with a login and DICOMweb. Each test finds it empty."""

from pathlib import Path

import pytest

from tests.interop.peers import make_certificate, orthanc
from tests.node.clinic import LOOPBACK, Clinic

DICOMWEB_PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")
LOGIN = ("rhonode", "correct horse")


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    for name in ("node", "peer", "stranger"):
        make_certificate(folder, name)
    make_certificate(folder, "misnamed", address="127.0.0.2")
    (folder / "trusted.pem").write_text(
        "".join((folder / f"{one}.crt").read_text() for one in ("peer", "misnamed"))
    )
    return folder


@pytest.fixture(scope="session")
def shared_orthanc(tmp_path_factory):
    if not DICOMWEB_PLUGIN.exists():
        pytest.skip("orthanc-dicomweb is not installed")
    with orthanc(
        tmp_path_factory.mktemp("pacs") / "orthanc",
        Plugins=[str(DICOMWEB_PLUGIN)],
        AuthenticationEnabled=True,
        RegisteredUsers=dict([LOGIN]),
        # Orthanc cannot bind its DICOM port to loopback, so it is told to serve the registered node alone.
        DicomAlwaysAllowStore=False,
        DicomCheckModalityHost=True,
        DicomModalities={"ready": ["SCANNER", LOOPBACK, 1]},
        SyncStorageArea=False,
    ) as peer:
        peer.login = LOGIN
        yield peer


@pytest.fixture
def pacs(shared_orthanc):
    for patient in shared_orthanc.get("/patients").json():
        shared_orthanc.call("DELETE", f"/patients/{patient}")
    return shared_orthanc


@pytest.fixture
def clinic(home_folder, certificates, request):
    """It has a certificate and trusts the peers'. Indirect parameters are further settings."""
    files = {"certificate_file": "node.crt", "key_file": "node.key", "trusted_file": "trusted.pem"}
    settings = {f"dicom.{key}": f"'{certificates / name}'" for key, name in files.items()}
    with Clinic(home_folder, settings | getattr(request, "param", {})) as clinic:
        yield clinic
