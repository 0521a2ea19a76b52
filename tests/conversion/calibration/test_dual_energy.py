from dataclasses import replace

import numpy as np
import pytest

from conversion.calibration.constancy import measure_constancy
from conversion.calibration.documents import CALIBRATION_ADAPTER
from conversion.calibration.dual_energy import fit_dual_energy
from conversion.calibration.summary import export_table
from conversion.errors import InputError
from conversion.physics import tissues
from conversion.physics.spectra import plain_beam
from conversion.volume import Volume
from tests.conversion.calibration.projection import (
    CALIBRATION_MATERIALS,
    INFO,
    DiscScan,
    calibration_scan,
    disc_calibration,
    ring,
    scan_discs,
)

OTHER_TISSUES = (tissues.CORTICAL_BONE, tissues.LUNG, tissues.LIVER, tissues.BONES[3], tissues.YELLOW_MARROW)


def worst_error_percent(calibration, scan):
    located = scan.located()
    measured = calibration.electron_density(scan.low, scan.high)
    return max(
        100 * abs(measured[located.placement.core(number)].mean() - insert.material.electron_density)
        for number, insert in enumerate(scan.inserts)
    )


def with_scanner(**changes):
    return INFO.model_copy(update={"scanner": INFO.scanner.model_copy(update=changes)})


def test_one_small_phantom_calibrates_other_tissues_in_a_large_one():
    scan = scan_discs(ring(OTHER_TISSUES, 360), 360, noise_hu=0, slices=1)
    assert worst_error_percent(disc_calibration(), scan) < 1.0


def test_the_fit_finds_filters_that_differ_from_the_usual():
    beams = plain_beam(120).filtered("Au", 0.03), plain_beam(120).filtered("Sn", 0.9)
    calibration = fit_dual_energy([scan_discs(ring(CALIBRATION_MATERIALS, 240), 240, beams=beams).located()])
    scan = scan_discs(ring(OTHER_TISSUES, 280), 280, beams=beams, noise_hu=0, slices=1)
    assert worst_error_percent(calibration, scan) < 1.0
    assert worst_error_percent(disc_calibration(), scan) > 5


def test_two_sizes_show_that_a_scanner_corrects_hardening_itself():
    small = calibration_scan()
    # A water ring is added in the image alone, so the inserts read as they did without it.
    rows, columns = np.mgrid[:280, :280] - 139.5
    large = []
    for volume in (small.low, small.high):
        hu = np.pad(volume.voxels, ((0, 0), (65, 66), (65, 66)), constant_values=-1000)
        hu[:, (np.hypot(rows, columns) > 60) & (np.hypot(rows, columns) < 120)] = 0
        large.append(Volume(hu, replace(volume.grid, shape=hu.shape)))
    scan = DiscScan(*large, small.inserts)
    assert worst_error_percent(disc_calibration(), scan) > 2
    assert worst_error_percent(fit_dual_energy([small.located(), scan.located()]), scan) < 0.7


def test_effective_z_follows_from_the_pair():
    calibration = disc_calibration()
    for reading in calibration.scans[0].readings:
        expected = reading.insert.material.effective_z(3.62)
        assert reading.maps(calibration.spectral).effective_z == pytest.approx(expected, abs=0.3)


def test_leaving_out_the_densest_bone_predicts_it_less_well():
    bone = disc_calibration().scans[0].readings[-1]
    assert abs(bone.error_percent) < abs(bone.left_out_error_percent) < 3


def test_the_name_follows_the_measurements_and_not_the_order_of_the_table():
    scan = calibration_scan()
    assert fit_dual_energy([scan.located(scan.inserts[::-1])]) == disc_calibration()
    again = scan_discs(scan.inserts, 200, seed=1)
    assert fit_dual_energy([again.located()]).name != disc_calibration().name


def test_the_document_survives_json():
    assert CALIBRATION_ADAPTER.validate_json(disc_calibration().model_dump_json()) == disc_calibration()


@pytest.mark.parametrize(
    ("info", "words"),
    [
        (INFO.model_copy(update={"kernel": "Br40"}), "kernel is 'Br40', not 'Qr40'"),
        (INFO.model_copy(update={"kernel": ""}), "kernel is absent"),
        (INFO.model_copy(update={"filter_type": "SN"}), "filter type is 'SN', not absent"),
        (INFO.model_copy(update={"kvp": 140.0}), "kVp is 140, not 120"),
        (with_scanner(station="CT2"), "station is 'CT2'"),
    ],
)
def test_another_protocol_does_not_match(info, words):
    assert disc_calibration().mismatch(INFO, INFO) is None
    assert f"high image's {words}" in disc_calibration().mismatch(INFO, info)
    with pytest.raises(InputError, match="Calibrate each protocol by itself"):
        fit_dual_energy([calibration_scan().located(), calibration_scan().located(info=info)])


def test_swapped_low_and_high_are_refused():
    scan = calibration_scan()
    with pytest.raises(InputError, match="swapped"):
        fit_dual_energy([DiscScan(scan.high, scan.low, scan.inserts).located()])


def test_a_phantom_without_bone_is_refused():
    scan = calibration_scan()
    with pytest.raises(InputError, match="at least 4 materials, one of them bone"):
        fit_dual_energy([scan.located(scan.inserts[3:])])


def test_the_table_for_the_planning_system_reads_stored_values_as_they_are():
    rows = np.loadtxt(export_table(disc_calibration()).splitlines(), delimiter=",", skiprows=1)
    assert rows[:, 1] == pytest.approx((1 + rows[:, 0] / 1000).clip(min=0.001))


def test_a_repeat_scan_is_constant():
    scan = scan_discs(calibration_scan().inserts, 200, noise_hu=4, seed=2)
    constancy = measure_constancy(disc_calibration(), scan.low, scan.high, INFO, INFO)
    assert 0 < abs(constancy.worst_drift_percent) < 0.7
    assert constancy.problems(1) == []


def test_drift_and_new_software_are_both_reported():
    scan, updated = calibration_scan(), with_scanner(software="2")
    drifted = Volume(scan.high.voxels + 6, scan.high.grid)
    drift, software = measure_constancy(disc_calibration(), scan.low, drifted, updated, updated).problems(1)
    assert "drifted +" in drift
    assert "software is '2', and was '1'" in software


def test_the_same_inserts_in_another_size_of_phantom_are_no_constancy_scan():
    scan = scan_discs(calibration_scan().inserts, 260, slices=1)
    with pytest.raises(InputError, match=r"this one measures 26\d mm"):
        measure_constancy(disc_calibration(), scan.low, scan.high, INFO, INFO)
