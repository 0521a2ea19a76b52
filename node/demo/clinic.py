"""A commissioned node, running between its scanners and its planning system."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conversion.errors import InputError
from conversion.progress import Progress
from conversion.terms import Product, Role
from conversion.volume import Volume
from db.states import CaseState
from models.simulation.scanner import write_phantom, write_scans
from node.cases.views import describe_case, node_status
from node.demo import site
from node.demo.peers import LOOPBACK, send_as_scanner, stand_in_tps
from node.home import Home
from node.server import Node
from node.site.endpoints import DimseEndpoint

Narrate = Callable[[str, str], None]
"""Takes the name of a step that has just ended, and what it did."""

_SETTLED = (CaseState.DELIVERED, CaseState.HELD, CaseState.FAILED)
_POLL_S = 0.2
_PATIENCE_S = 600.0


@dataclass(frozen=True)
class Clinic:
    home: Home
    address: DimseEndpoint
    scans_folder: Path
    tps_folder: Path

    def send(self, patient_id: str, scans: Mapping[Role, Volume]) -> int:
        """Returns the number of slices sent."""
        written = write_scans(scans, self.scans_folder / patient_id, patient_id=patient_id)
        paths = [path for series in written.values() for path in series]
        send_as_scanner(paths, self.address)
        return len(paths)

    def settled_cases(
        self, patient_id: str, products: Collection[Product], progress: Progress
    ) -> Iterator[dict[str, Any]]:
        """The patient's case for each product, as soon as the node has done all that it will do with it."""
        awaited, deadline = set(products), time.monotonic() + _PATIENCE_S
        while awaited:
            if time.monotonic() > deadline:
                raise InputError(
                    f"The demo's node made no {' or '.join(sorted(awaited))} in {_PATIENCE_S:.0f} s. "
                    "Run it again when the machine is less busy."
                )
            time.sleep(_POLL_S)
            for listed in node_status(self.home)["cases"]:
                case = describe_case(self.home, listed["id"])
                if case["state"] == CaseState.RUNNING:
                    progress(f"{case['product']}: {case['stage']}", case["stage_done"] or 0)
                elif (
                    case["state"] in _SETTLED
                    and case["patient_id"] == patient_id
                    and case["product"] in awaited
                ):
                    awaited.remove(case["product"])
                    yield case


@contextmanager
def open_clinic(folder: Path, narrate: Narrate) -> Iterator[Clinic]:
    """Leaves the folders `node`, `scans` and `tps` in `folder`."""
    home = site.make_home(folder / "node")
    # The node starts first, so that its worker loads while the rest is made ready.
    with stand_in_tps(folder / "tps") as tps, Node(home, 0) as node:
        insert_count = site.calibrate(home, write_phantom(folder / "scans" / "phantom"))
        narrate("Calibrate", f"a twin-beam CT, on a phantom with {insert_count} inserts")
        site.connect(home, tps)
        narrate("Commission", "approved the calibration and models, added the rules")
        address = DimseEndpoint(ae_title=node.dicom.ae_title, host=LOOPBACK, port=node.port)
        yield Clinic(home, address, folder / "scans", folder / "tps")
