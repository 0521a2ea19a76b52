"""The whole journey through `rhonode serve`, with the real networks, between DCMTK and Orthanc."""

import csv
import json
import signal

import numpy as np
import pytest
from pydicom import uid

from conversion.dicom.folders import find_stacks
from conversion.dicom.patterns import load_patterns
from conversion.images import read_image
from tests.dicom_files import save
from tests.interop.peers import echoscu, orthanc, rhonode_serve, storescp, storescu
from tests.node.clinic import LOOPBACK, until, write_settings

JPEG_LS = "--propose-jls-lossless"


@pytest.fixture
def commissioned(rhonode, home_folder):
    write_settings(home_folder, {"matching.quiet_s": 2, "delivery.settle_s": 3})
    rhonode("source", "add", "SCANNER", "--host", LOOPBACK)

    def add_tps(peer):
        address = ("--ae-title", peer.ae_title, "--host", LOOPBACK, "--port", peer.port)
        rhonode("destination", "add", "tps", *address, "--kind", "tps")
        rhonode("destination", "echo", "tps")

    return add_tps


def await_case(rhonode, *states):
    def found():
        cases = json.loads(rhonode("status", "--json").out)["cases"]
        assert all(case["state"] != "failed" for case in cases), cases
        return next((case for case in cases if case["state"] in states), None)

    return until(found, timeout_s=400)


@pytest.mark.parametrize("order", ["mr first", "ct first"])
def test_a_real_mr_and_ct_are_joined_across_frames_and_released_to_orthanc(
    order, commissioned, rhonode, data, home_folder, tmp_path
):
    mr, ct = data / "mr-as-scanned/STS_001", data / "mr-ct-pairs/train/STS_001/ct"
    first, second = (mr, ct) if order == "mr first" else (ct, mr)
    with orthanc(tmp_path / "orthanc") as tps, rhonode_serve(home_folder, tmp_path / "serve.log") as node:
        commissioned(tps)
        rhonode("rule", "add", "limb", "--product", "sct", "--with-ct", "--send-to", "tps")
        storescu(node.port, [first], JPEG_LS)
        until(lambda: json.loads(rhonode("series", "list", "--json").out)["series"])
        storescu(node.port, [second], JPEG_LS)

        case = await_case(rhonode, "held")
        assert "t1-limb is not approved" in case["reason"]
        assert tps.datasets() == []
        shown = json.loads(rhonode("case", "show", case["id"], "--json").out)
        assert {(one["role"], one["slices"], one["used"]) for one in shown["series"]} == {
            ("mr_t1", 40, True),
            ("ct", 59, True),
        }
        rhonode("case", "release", case["id"], "--by", "physicist", "--reason", "Overlay reviewed.")
        await_case(rhonode, "delivered")
        received = tps.datasets()

        node.process.send_signal(signal.SIGTERM)
        assert node.process.wait() == 0

    images = [dataset for dataset in received if dataset.SOPClassUID == uid.CTImageStorage]
    assert {dataset.SOPClassUID for dataset in received} >= {uid.SpatialRegistrationStorage}
    mr_header, *_ = find_stacks([mr], load_patterns())
    assert {dataset.FrameOfReferenceUID for dataset in images} == {mr_header.info.frame_uid}
    hu = read_image(save(images, tmp_path / "sct")[0].parent).voxels
    assert -100 < np.median(hu[hu > -500]) < 100
    assert "STS_001" not in node.log.read_text()


def test_twin_beam_and_mr_reach_storescp_unattended(commissioned, rhonode, data, home_folder, tmp_path):
    scans = data / "twinbeam-simulated"
    with storescp(tmp_path / "storescp") as tps, rhonode_serve(home_folder, tmp_path / "serve.log") as node:
        commissioned(tps)
        rhonode("calibrate", scans / "calibration-head", scans / "calibration-body", "--name", "twin-beam")
        rhonode("calibration", "approve", "twin-beam", "--by", "physicist")
        rhonode("model", "approve", "tissue-mr-de", "--by", "physicist")
        rhonode("rule", "add", "density", "--product", "density", "--send-to", "tps")
        assert echoscu(node.port, called="RHONODE").returncode == 0
        assert echoscu(node.port, called="RHONODE", title="STRANGER").returncode != 0
        storescu(node.port, [path for path in (scans / "unseen-small").iterdir() if path.is_dir()], JPEG_LS)
        case = await_case(rhonode, "delivered", "held")
        assert case["state"] == "delivered", case["reason"]
        received = tps.datasets()

    with (scans / "unseen-small/truth.csv").open() as file:
        inserts = [row for row in csv.DictReader(file) if float(row["density_g_cm3"]) > 0.9]
    assert len(inserts) > 3
    for title, column in (("Mass density", "density_g_cm3"), ("Stopping-power ratio", "spr")):
        series = [dataset for dataset in received if dataset.SeriesDescription == title]
        assert len(series) == 12
        volume = read_image(save(series, tmp_path / column)[0].parent)
        x_mm, y_mm, _ = volume.grid.voxel_centres_mm.T
        for insert in inserts:
            distance_mm = np.hypot(x_mm - float(insert["x_mm"]), y_mm - float(insert["y_mm"])).T
            measured = 1 + volume.voxels[distance_mm < 0.6 * float(insert["radius_mm"])].mean() / 1000
            assert measured == pytest.approx(float(insert[column]), rel=0.02), insert["name"]
