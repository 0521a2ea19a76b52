"""Simulated MR and CT pairs, from which the demo's model is trained."""

from collections.abc import Iterable
from pathlib import Path

from conversion.terms import Role
from models.simulation.patient import simulate_patient
from models.simulation.scanner import write_scans


def write_simulated_pairs(folder: Path, seeds: Iterable[int]) -> None:
    """A pelvic T2 and a CT for each seed, as a scanner's DICOM."""
    for seed in seeds:
        patient, patient_id = simulate_patient(seed), f"SIMULATED-{seed}"
        scans = {role: patient.scan(role) for role in (Role.MR_T2, Role.CT)}
        write_scans(scans, folder / patient_id, patient_id=patient_id)
