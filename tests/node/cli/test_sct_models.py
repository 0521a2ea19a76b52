"""Training and evaluating sCT models through the command line."""

import json
import shutil

from pydicom import dcmread

from models.sct.training.simulated import write_simulated_pairs
from node.server import Node
from tests.node.clinic import send


def test_a_model_of_simulated_pelvises_is_trained_evaluated_approved_and_routed(clinic, rhonode, tmp_path):
    pairs, new, model, pictures = (tmp_path / name for name in ("pairs", "new", "site-pelvis", "pictures"))
    write_simulated_pairs(pairs, [11, 12, 13])
    write_simulated_pairs(new, [14])
    shutil.rmtree(pairs / "SIMULATED-13" / "ct")

    start = ("--from", "simulated-pelvis-t2", "--calibration", "reference-120kvp")
    trained = rhonode("train", "sct", pairs, "--out", model, *start, "--steps", 20).out
    assert "Dropped SIMULATED-13: No volume has the role ct" in trained
    assert "1 simulated patients" in trained

    scores = json.loads(rhonode("evaluate", "sct", new, "--model", model, "--out", pictures, "--json").out)
    errors_hu = [figures["body MAE (HU)"] for figures in scores["mean"].values()]
    assert list(scores["mean"]) == ["site-pelvis", "bulk density", "all water"]
    assert errors_hu == sorted(errors_hu)
    assert scores["warnings"] == []
    assert scores["range_errors"]["r80"]["median_absolute_mm"] < 3
    assert scores["range_intervals"]["predicted"]["spots within 95% interval (%)"] > 70
    assert {path.name for path in pictures.iterdir()} >= {"patient-1.png", "histograms.png", "ranges.png"}

    rhonode("model", "add", model)
    rhonode("model", "approve", "site-pelvis")
    tps = clinic.peer("tps")
    rhonode("rule", "add", "pelvis", "--product", "sct", "--model", "site-pelvis", "--send-to", "tps")
    with Node(clinic.home, 0) as node:
        send(node.port, [dcmread(path) for path in (new / "SIMULATED-14" / "mr_t2").iterdir()])
        clinic.await_state("delivered")
    assert {dataset.Modality for dataset in tps.stored.values()} == {"CT"}
    assert all("site-pelvis" in dataset.ImageComments for dataset in tps.stored.values())


def test_the_limb_model_keeps_its_accuracy_on_a_real_patient_and_warns_that_it_knows_them(data, rhonode):
    out = rhonode("evaluate", "sct", data / "mr-ct-pairs" / "validation" / "STS_045").out
    (row,) = (line for line in out.splitlines() if "body MAE" in line)
    model_hu, bulk_hu, water_hu = map(float, row.split()[-3:])
    assert model_hu < 0.4 * water_hu < bulk_hu
    assert "STS_045 served to train or calibrate this model" in out
    assert "would be held" not in out
