"""From the scanners, through a running node, to the planning system."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from conversion.dicom.folders import find_files, find_stacks
from conversion.dicom.pixels import load_volume
from conversion.errors import InputError
from conversion.export.identity import MAP_IDENTITIES
from conversion.progress import Progress
from conversion.terms import Product, Quantity, Role
from conversion.volume import Volume
from db.states import CaseState
from models.simulation.patient import SimulatedPatient, simulate_patient
from models.simulation.scanner import write_phantom, write_scans
from node.cases.views import describe_case, node_status
from node.demo import site
from node.demo.peers import LOOPBACK, send_as_scanner, stand_in_tps
from node.home import Home
from node.pipeline.summary import REPORT_PDF, load_summary
from node.server import Node
from node.site.destinations import DimseEndpoint

Narrate = Callable[[str, str], None]
"""Takes the name of a step that has just ended, and what it did."""

# The simulated model was trained on seeds from 1000 up.
_SEED = 1
_ROLES = (Role.MR_T2, Role.MR_DIXON_WATER, Role.MR_DIXON_FAT, Role.MR_STIR, Role.CT_LOW, Role.CT_HIGH)
_PRODUCT_NAMES = {Product.DENSITY: "Density", Product.SCT: "Synthetic CT"}
_STOPPED = (CaseState.HELD, CaseState.FAILED, CaseState.REJECTED)
_POLL_S = 0.2
_PATIENCE_S = 600.0


@dataclass(frozen=True)
class Journey:
    """`received` holds physical values, read from the planning system's own files."""

    patient: SimulatedPatient
    scans: dict[Role, Volume]
    received: dict[Quantity, Volume]
    reports: dict[Product, bytes]


def make_journey(folder: Path, narrate: Narrate, progress: Progress) -> Journey:
    """Leaves the folders `node`, `phantom`, `patient` and `tps` in `folder`."""
    home = site.make_home(folder / "node")
    # The node starts first, so that its worker loads while the rest is made ready.
    with stand_in_tps(folder / "tps") as tps, Node(home, 0) as node:
        progress("calibrating", 0)
        insert_count = site.calibrate(home, write_phantom(folder / "phantom"))
        narrate("Calibrate", f"a twin-beam CT, on a phantom with {insert_count} inserts")
        site.connect(home, tps)
        narrate("Commission", "approved the calibration and two models, added two rules")

        patient, scans = simulate_patient(_SEED), {}
        for done, role in enumerate(_ROLES):
            progress("scanning", done / len(_ROLES))
            scans[role] = patient.scan(role)
        paths = [path for series in write_scans(scans, folder / "patient").values() for path in series]
        narrate("Scan", "a pelvis: twin-beam CT, and Dixon, STIR and T2 in another frame")

        progress("sending", 0)
        send_as_scanner(paths, DimseEndpoint(ae_title=node.dicom.ae_title, host=LOOPBACK, port=node.port))
        narrate("Send", f"{len(paths)} slices in {len(scans)} series to {LOOPBACK}:{node.port}")
        reports = _await_deliveries(home, narrate, progress)

    received = _read_maps(folder / "tps", home)
    narrate("Receive", f"the planning system holds {len(find_files([folder / 'tps']))} files")
    return Journey(patient, scans, received, reports)


def _await_deliveries(home: Home, narrate: Narrate, progress: Progress) -> dict[Product, bytes]:
    reports: dict[Product, bytes] = {}
    deadline = time.monotonic() + _PATIENCE_S
    while len(reports) < len(site.MODELS):
        time.sleep(_POLL_S)
        for case in (describe_case(home, listed["id"]) for listed in node_status(home)["cases"]):
            product, state = Product(case["product"]), case["state"]
            if state in _STOPPED or (state != CaseState.DELIVERED and time.monotonic() > deadline):
                raise InputError(
                    f"The demo's {product} case is {state}: {case['reason']} "
                    "Run it with --keep to look into it."
                )
            if state == CaseState.RUNNING:
                progress(f"{product}: {case['stage']}", case["stage_done"] or 0)
            elif state == CaseState.DELIVERED and product not in reports:
                result_folder = Path(case["results"][-1]["folder"])
                reports[product] = (result_folder / REPORT_PDF).read_bytes()
                narrate(_PRODUCT_NAMES[product], f"{load_summary(result_folder).verdict.lower()}, delivered")
    return reports


def _read_maps(folder: Path, home: Home) -> dict[Quantity, Volume]:
    """As a planning system does, tell the quantities apart by their device names."""
    quantities = {identity.device: quantity for quantity, identity in MAP_IDENTITIES.items()}
    maps = {}
    for stack in sorted(find_stacks([folder], home.patterns), key=lambda stack: len(stack.slices)):
        quantity, stored = quantities[stack.info.scanner.model], load_volume(stack)
        maps[quantity] = Volume(stored.voxels * quantity.slope + quantity.intercept, stored.grid)
    return maps
