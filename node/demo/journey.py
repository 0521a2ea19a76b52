"""The demo's patients, from the scanners to the planning system."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from conversion.dicom.folders import find_files, find_stacks
from conversion.dicom.pixels import load_volume
from conversion.errors import InputError
from conversion.export.identity import QUANTITY_OF_DEVICE
from conversion.progress import Progress
from conversion.terms import Product, Quantity, Role
from conversion.volume import Volume
from db.states import CaseState
from models.density.architectures import CT_ROLES, MR_ROLES
from models.simulation.patient import SimulatedPatient, simulate_patient
from models.simulation.tissue_map import Tissue
from node.demo.clinic import Clinic, Narrate
from node.pipeline.summary import REPORT_PDF, load_summary

_DENSITY_ROLES = (*MR_ROLES, *CT_ROLES)
_PRODUCT_NAMES = {Product.DENSITY: "Density", Product.SCT: "Synthetic CT"}
_LEFT_HIP_MM = (88.0, 0.0, 0.0)


@dataclass(frozen=True)
class Journey:
    """`received` holds physical values, read from the planning system's own files."""

    patient: SimulatedPatient
    scans: dict[Role, Volume]
    received: dict[Quantity, Volume]
    reports: dict[Product, bytes]


def make_journey(clinic: Clinic, narrate: Narrate, progress: Progress) -> Journey:
    """A patient whose results pass every check. The sCT model was trained on other seeds."""
    patient, patient_id = simulate_patient(1), "CLEAN"
    scans = _scan(patient, (Role.MR_T2, *_DENSITY_ROLES), progress)
    narrate("Scan", "a pelvis: twin-beam CT; Dixon, STIR and T2 MR")
    progress("sending", 0)
    slice_count = clinic.send(patient_id, scans)
    narrate("Send", f"{slice_count} slices to {clinic.address}")

    reports = {}
    for case in clinic.settled_cases(patient_id, list(Product), progress):
        product = Product(case["product"])
        if case["state"] != CaseState.DELIVERED:
            raise InputError(
                f"The demo's {product} case is {case['state']}: {case['reason']} "
                "Run the demo with --keep to save the node's folder for a closer look."
            )
        result_folder = Path(case["results"][-1]["folder"])
        reports[product] = (result_folder / REPORT_PDF).read_bytes()
        narrate(_PRODUCT_NAMES[product], f"{load_summary(result_folder).verdict.lower()}, delivered")
    narrate("Receive", f"the planning system holds {len(find_files([clinic.tps_folder]))} files")
    return Journey(patient, scans, _read_maps(clinic), reports)


def send_patient_with_implant(clinic: Clinic, narrate: Narrate, progress: Progress) -> None:
    """A patient whom the node must hold, so that the console has a decision to offer."""
    patient = simulate_patient(2, shape=(24, 192, 256)).planted(Tissue.TITANIUM, _LEFT_HIP_MM, 12)
    clinic.send("IMPLANT", _scan(patient, _DENSITY_ROLES, progress))
    (case,) = clinic.settled_cases("IMPLANT", [Product.DENSITY], progress)
    narrate("Next patient", f"has titanium in one hip: case {case['id']} is {case['state']}")


def _scan(patient: SimulatedPatient, roles: Sequence[Role], progress: Progress) -> dict[Role, Volume]:
    scans: dict[Role, Volume] = {}
    for role in roles:
        progress("scanning", len(scans) / len(roles))
        scans[role] = patient.scan(role)
    return scans


def _read_maps(clinic: Clinic) -> dict[Quantity, Volume]:
    """As a planning system does, tell the quantities apart by their device names."""
    stacks = find_stacks([clinic.tps_folder], clinic.home.patterns)
    maps = {}
    # If a busy machine stalled the scanner, a shorter version came first.
    for stack in sorted(stacks, key=lambda stack: len(stack.slices)):
        quantity, stored = QUANTITY_OF_DEVICE[stack.info.scanner.model], load_volume(stack)
        maps[quantity] = Volume(quantity.physical(stored.voxels), stored.grid)
    return maps
