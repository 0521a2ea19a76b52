"""Importing from a folder and delivering to one, with DCMTK writing and reading the files."""

import stat
import subprocess
from contextlib import closing

import pytest
from pydicom import uid

from node.send.folder import copy_files
from node.site.endpoints import FolderEndpoint
from tests.dicom_files import make_series, save
from tests.interop.peers import storescp, storescu
from tests.node.clinic import scan, until
from tests.programs import program


def test_an_import_reaches_a_folder_once_that_is_mounted(clinic, rhonode, tmp_path):
    share = tmp_path / "share"
    rhonode("destination", "add", "share", "--kind", "pacs", "--folder", share)
    assert "mount" in rhonode("destination", "echo", "share", expect=2).err
    clinic.rule(send_to=["share"], sender="IMPORT")
    clinic.serve()
    save(scan("mr_t1", PatientID="../Smith"), tmp_path / "disc")
    assert "rhonode serve" not in rhonode("import", tmp_path / "disc").out
    until(lambda: clinic.cases() and "Cannot write" in clinic.case()["reason"])
    assert not share.exists()

    share.mkdir(mode=0o750)
    rhonode("destination", "echo", "share")
    clinic.await_state("delivered")
    (delivery,) = share.iterdir()
    assert delivery.name.startswith("case-1-v1-")
    assert not any("Smith" in path.name for path in share.rglob("*"))
    assert {stat.S_IMODE(path.stat().st_mode) for path in share.rglob("*")} == {0o750, 0o640}
    dump = subprocess.run([program("dcmdump"), "+P", "PatientID", *delivery.iterdir()], capture_output=True)
    assert (dump.returncode, dump.stdout.count(b"../Smith")) == (0, 15)


def test_a_folder_appears_whole_and_once(tmp_path):
    paths = save(make_series(slices=3), tmp_path / "files")
    (share := tmp_path / "share").mkdir()
    endpoint = FolderEndpoint(folder=str(share))
    with closing(copy_files(endpoint, paths, label="case")) as called_off:
        next(called_off)
        assert [path.name[0] for path in share.iterdir()] == ["."]
    assert not list(share.iterdir())
    for _ in range(2):
        assert list(copy_files(endpoint, paths, label="case")) == [None, "", "", ""]
    (delivery,) = share.iterdir()
    assert {path.read_bytes() for path in delivery.iterdir()} == {path.read_bytes() for path in paths}


@pytest.mark.parametrize("options", [(), ("--write-dataset", "+xi")], ids=["files", "bare data sets"])
def test_what_storescp_wrote_is_imported_once_with_no_node_running(clinic, rhonode, tmp_path, options):
    with storescp(tmp_path / "archive", *options) as peer:
        storescu(peer.port, save(scan("mr_t1"), tmp_path / "scan"), called=peer.ae_title)
    (peer.folder / "notes.txt").write_text("Not an image.")
    save(make_series(slices=1, SOPClassUID=uid.SecondaryCaptureImageStorage), peer.folder / "screens")
    for _ in range(2):
        said = rhonode("import", peer.folder).out
        assert all(part in said for part in ("15 images in 1 series", "Left out 1", "rhonode serve"))
    assert clinic.instance_count() == len(list(clinic.home.instances_folder.rglob("*.dcm"))) == 15
    clinic.destination("tps")
    clinic.rule()
    until(lambda: clinic.match() or clinic.cases())
    assert clinic.case()["state"] == "queued"


def test_one_damaged_file_stops_the_whole_import(clinic, rhonode, tmp_path):
    *_, last = save(scan("mr_t1"), tmp_path / "disc")
    last.write_bytes(last.read_bytes()[:-10])
    assert last.name in rhonode("import", tmp_path / "disc", expect=2).err
    assert clinic.instance_count() == 0


def test_an_import_quarantines_other_content_under_a_stored_uid(clinic, rhonode, tmp_path):
    images = scan("mr_t1", slices=3)
    rhonode("import", *save(images[:1], tmp_path / "first"))
    images[0].PixelData = b"\x07" * len(images[0].PixelData)
    assert "quarantine" in rhonode("import", *save(images, tmp_path / "second"), expect=2).err
    assert (clinic.instance_count(), clinic.alerts()) == (3, ["quarantine"])
