"""Models, calibrations and their approvals."""

import json
import shutil

import pytest

from conversion.calibration.documents import DualEnergyCalibration
from conversion.calibration.protocol import Protocol
from conversion.errors import InputError
from conversion.terms import Product, Role
from node.cases.decisions import rerun_case
from node.commissioning.calibrations import (
    approve_calibration,
    calibration_for,
    find_calibration,
    find_curve,
    list_calibrations,
    remove_calibration,
    store_calibration,
)
from node.commissioning.models import approve_model, default_model
from tests.dicom_files import stacks_of
from tests.node.clinic import DENSITY_ROLES, PHYSICIST, scan


@pytest.fixture
def pair(tmp_path):
    return [stack.info for stack in stacks_of(scan("ct_low", "ct_high", slices=2), tmp_path / "pair")]


@pytest.fixture
def calibration(pair):
    return DualEnergyCalibration(
        name="first",
        protocol=Protocol.of(*pair),
        spectral={"paths_mm": [0], "low_slopes": [2], "high_slopes": [1]},
        k={"k_photoelectric": 1, "k_coherent": 1, "k_incoherent": 1},
        scans=(),
    )


def approved_models(rhonode):
    return [
        model["name"]
        for model in json.loads(rhonode("model", "list", "--json").out)["models"]
        if model["approved"]
    ]


def test_an_approval_lapses_when_the_model_changes(clinic, rhonode):
    assert approved_models(rhonode) == []
    rhonode("model", "approve", "light-sct", "--by", "physicist")
    assert approved_models(rhonode) == ["light-sct"]
    assert "physicist" in rhonode("model", "show", "light-sct").out
    card = clinic.home.models_folder / "light-sct/card.json"
    card.write_text(card.read_text().replace("nothing", "something"))
    assert approved_models(rhonode) == []


def test_a_model_is_added_whole_and_under_a_new_name_only(clinic, rhonode, tmp_path):
    folder = shutil.copytree(clinic.home.models_folder / "light-sct", tmp_path / "trained")
    assert "already a model" in rhonode("model", "add", folder, expect=2).err
    (folder / "card.json").write_text((folder / "card.json").read_text().replace("light-sct", "ours"))
    (folder / "weights.safetensors").write_text("other weights")
    assert "not the file that its card names" in rhonode("model", "add", folder, expect=2).err
    (folder / "weights.safetensors").write_text("")
    rhonode("model", "add", folder)
    assert json.loads(rhonode("model", "show", "ours", "--json").out)["approved"] is False


def test_a_missing_mr_does_not_fall_back_to_another_model(clinic):
    with pytest.raises(InputError, match=r"also needs mr_dixon_water.*--model: tissue-de"):
        default_model(clinic.home, Product.DENSITY, [Role.CT_LOW, Role.CT_HIGH])


def test_a_name_holds_one_calibration(clinic, calibration):
    for _ in range(2):
        store_calibration(clinic.home, calibration)
    assert find_calibration(clinic.home, "first") == calibration
    other = calibration.model_copy(update={"k": calibration.k.model_copy(update={"k_coherent": 2})})
    with pytest.raises(InputError, match="Another calibration is named 'first'"):
        store_calibration(clinic.home, other)
    approve_calibration(clinic.home, "first", PHYSICIST)
    remove_calibration(clinic.home, "first", PHYSICIST)
    store_calibration(clinic.home, other)
    assert not list_calibrations(clinic.home)[0]["approved"]
    with pytest.raises(InputError, match="not an HU curve"):
        find_curve(clinic.home, "first")


def test_a_scan_gets_the_one_calibration_of_its_protocol_and_never_a_guess(clinic, calibration, pair):
    store_calibration(clinic.home, calibration)
    assert calibration_for(clinic.home, *pair).name == "first"
    with pytest.raises(InputError, match=r"No calibration fits.*Br60"):
        calibration_for(clinic.home, *(info.model_copy(update={"kernel": "Br60"}) for info in pair))
    store_calibration(clinic.home, calibration.model_copy(update={"name": "second"}))
    with pytest.raises(InputError, match="first, second"):
        calibration_for(clinic.home, *pair)
    approve_calibration(clinic.home, "second", PHYSICIST)
    assert calibration_for(clinic.home, *pair).name == "second"


def test_density_needs_its_calibration_approved_too(desk, calibration, rhonode):
    tps = desk.peer("planning")
    store_calibration(desk.home, calibration)
    approve_model(desk.home, "light-density", PHYSICIST)
    desk.rule("density", send_to=["planning"])
    desk.store(scan(*DENSITY_ROLES))
    desk.serve()
    assert desk.await_state("held")["reason"] == "planning: The calibration first is not approved."
    rhonode("calibration", "approve", "first", "--by", "physicist")
    rerun_case(desk.home, 1, PHYSICIST)
    desk.await_state("delivered", versions=2)
    assert tps.series_sizes() == [15]
    for name, count in (("first", 1), ("another", 0)):
        assert len(json.loads(rhonode("case", "list", "--calibration", name, "--json").out)["cases"]) == count
