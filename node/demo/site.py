"""Commissions the demo's node, by the steps that a physicist would take."""

import secrets
from pathlib import Path

from conversion.calibration.dual_energy import fit_dual_energy
from conversion.calibration.phantom import PhantomScan
from conversion.terms import Product
from node.audit import Signature
from node.commissioning.calibrations import approve_calibration, store_calibration
from node.commissioning.models import approve_model
from node.console.roles import UserRole
from node.console.users import add_user
from node.demo.peers import LOOPBACK, SCANNER_TITLE
from node.home import Home
from node.site.destinations import add_destination
from node.site.endpoints import DimseEndpoint
from node.site.rules import add_rule
from node.site.sources import add_source
from node.terms import DestinationKind

MODELS = {Product.DENSITY: "tissue-mr-de", Product.SCT: "simulated-pelvis-t2"}
_SIGNATURE = Signature("demo", "For simulated data only.")
_SETTINGS = """\
# The demo's scanners never pause, so its node need not wait as long as a clinic's.
format_version = 1
matching.quiet_s = 1
delivery.settle_s = 1
dicom.min_free_disk_mb = 100
"""


def make_home(folder: Path) -> Home:
    home = Home(folder)
    home.settings_file.write_text(_SETTINGS, encoding="utf-8")
    return home


def calibrate(home: Home, phantom_folder: Path) -> int:
    """Fit and approve the scanner's calibration, and return the number of inserts."""
    scan = PhantomScan.from_folder(phantom_folder, home.patterns)
    calibration = fit_dual_energy([scan])
    store_calibration(home, calibration)
    approve_calibration(home, calibration.name, _SIGNATURE)
    return len(scan.placement.inserts)


def connect(home: Home, tps: DimseEndpoint) -> None:
    """Let the scanners in, and send each product to the planning system."""
    add_source(home, SCANNER_TITLE, LOOPBACK, _SIGNATURE)
    add_destination(home, "tps", tps.model_dump(), _SIGNATURE, kind=DestinationKind.TPS)
    for product, model in MODELS.items():
        approve_model(home, model, _SIGNATURE)
        add_rule(home, {"name": product, "product": product, "model": model, "send_to": ["tps"]}, _SIGNATURE)


def add_console_user(home: Home) -> tuple[str, str]:
    """Returns the name and a new password."""
    password = secrets.token_urlsafe(12)
    add_user(home, _SIGNATURE.by, UserRole.ADMIN, password, _SIGNATURE)
    return _SIGNATURE.by, password
