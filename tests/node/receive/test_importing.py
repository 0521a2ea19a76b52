import pytest

from node.receive.importing import import_files
from tests.dicom_files import save
from tests.node.clinic import PHYSICIST, scan


def test_an_import_that_stops_within_a_series_holds_its_case(desk, rhonode, tmp_path):
    desk.rule()
    files = save(scan("mr_t1", slices=20), tmp_path / "disc")

    def stop_at_slice_17(stage, done):
        if stage == "storing" and done >= 0.8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        import_files(desk.home, files, PHYSICIST, stop_at_slice_17, sender="IMPORT")
    desk.match()
    assert "broke off" in desk.case()["reason"]
    rhonode("import", *files)
    desk.match()
    assert desk.case()["state"] == "queued"
