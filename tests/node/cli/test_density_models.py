"""`train density` and `evaluate density` on the simulated twin-beam scans."""

import json
import shutil
from pathlib import Path

import pytest

from models.bundle import open_bundle
from tests.models.density.targets import assert_meets_targets


@pytest.fixture
def scans(data):
    return data / "twinbeam-simulated"


@pytest.fixture
def head(scans, tmp_path):
    """Four slices of the small phantom's CT, since the paper's network is slow."""

    def end_slices(folder, names):
        return sorted(names)[:4] + sorted(names)[8:] if Path(folder).name in ("low", "high") else []

    return shutil.copytree(scans / "calibration-head", tmp_path / "head", ignore=end_slices)


def evaluated(rhonode, *arguments):
    return json.loads(rhonode("evaluate", "density", *arguments, "--json").out)


@pytest.mark.parametrize("sizes", [("head", "body"), ("head",)])
def test_the_default_model_meets_its_targets_on_unseen_tissues(rhonode, scans, sizes):
    rhonode("calibrate", *(scans / f"calibration-{size}" for size in sizes))
    record = evaluated(rhonode, scans / "unseen-small", scans / "unseen-large")
    figures = record["unseen"]["tissue-mr-de"]["figures"]
    assert list(record) == ["unseen"]
    assert_meets_targets(figures)
    assert figures["worst insert %"] <= 1.5


def test_earlier_pictures_are_kept_and_an_unusable_folder_is_refused_at_once(rhonode, tmp_path):
    (earlier := tmp_path / "seen-boxes.png").touch()
    assert "not empty" in rhonode("evaluate", "density", "scan", "--out", tmp_path, expect=2).err
    refusal = rhonode("train", "density", "--variant", "tissue-de", "--out", earlier / "model", expect=2)
    assert "cannot be written" in refusal.err


def test_the_papers_models_train_on_a_sites_phantom_and_are_compared(rhonode, head, tmp_path):
    rhonode("calibrate", head)
    for variant in ("empirical", "prn-de"):
        rhonode("train", "density", head, "--variant", variant, "--steps", 60, "--out", tmp_path / variant)
    rhonode("model", "add", tmp_path / "empirical")
    models = ("--model", "empirical", "--model", tmp_path / "prn-de")
    seen = evaluated(rhonode, head, *models, "--out", tmp_path / "pictures")["seen"]
    errors = {model: record["figures"]["mean absolute density error %"] for model, record in seen.items()}
    assert errors["empirical"] < errors["Eq. 8"] < 0.5
    # Without training, the error is over 10%.
    assert errors["prn-de"] < 4
    assert sorted(path.name for path in (tmp_path / "pictures").iterdir()) == [
        "seen-boxes.png",
        "seen-profiles.png",
    ]


def test_a_resnet_with_mr_carries_a_twin_for_ct_alone(rhonode, head, tmp_path):
    out = tmp_path / "rn"
    rhonode("calibrate", head)
    rhonode("train", "density", head, "--variant", "rn-mr-de", "--steps", 2, "--out", out)
    ranges = {
        name: len(tensor[0]) for name, tensor in open_bundle(out).load_weights().items() if "ranges" in name
    }
    assert ranges == {"ct.ranges": 4, "mr.ranges": 7}
    assert "rn" in rhonode("evaluate", "density", head, "--model", out).out.split()


def test_the_tissue_model_learns_from_simulation_alone(rhonode, scans, tmp_path):
    head, out = scans / "calibration-head", tmp_path / "brief"
    rhonode("train", "density", "--variant", "tissue-mr-de", "--steps", 400, "--out", out)
    rhonode("calibrate", head)
    assert evaluated(rhonode, head, "--model", out)["seen"]["brief"]["figures"]["worst insert %"] < 2.5
    assert "not empty" in rhonode("train", "density", "--variant", "tissue-de", "--out", out, expect=2).err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--variant", "rn-de"), "Name their folders"),
        ((".", "--variant", "tissue-de"), "simulation alone"),
        ((".", "--variant", "rn-de", "--physics-share", 1), "fixes the loss"),
        (("--variant", "tissue-de", "--name", "a b"), "cannot name a model"),
    ],
)
def test_contradictory_training_options_are_refused(rhonode, tmp_path, arguments, words):
    assert words in rhonode("train", "density", *arguments, "--out", tmp_path / "model", expect=2).err
