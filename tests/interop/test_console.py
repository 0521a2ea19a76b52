"""A physicist's review in Chromium, on `rhonode serve` with a real network, and Orthanc as the TPS."""

import re

import numpy as np
import pytest
from pydicom import dcmread

from conversion.terms import Role
from models.simulation.patient import simulate_patient
from models.simulation.scanner import write_scans
from node.console.roles import UserRole
from node.console.users import add_user
from tests.dicom_files import save
from tests.interop.browser import await_plane, browser_page, log_in
from tests.interop.peers import orthanc, rhonode_serve, storescu
from tests.node.clinic import LOOPBACK, PHYSICIST, Clinic
from tests.node.console.visitors import PASSWORD

NAME = "<script>alert(1)</script>"
GREY_AT = """(canvas, [x, y]) => canvas.getContext("2d").getImageData(x, y, 1, 1).data[0]"""


@pytest.fixture
def clinic(home_folder):
    with Clinic(home_folder, {"matching.quiet_s": 1}) as clinic:
        yield clinic


def send_patient(port, folder):
    mr = simulate_patient(1, shape=(20, 192, 256)).scan(Role.MR_T2)
    datasets = list(map(dcmread, write_scans({Role.MR_T2: mr}, folder / "scanned")[Role.MR_T2]))
    for dataset in datasets:
        dataset.PatientName = NAME
    storescu(port, save(datasets, folder / "named"))


def look_through(page):
    """Returns the CT number, the position and the grey that the viewer shows under the pointer."""
    axial = page.locator("[data-orientation=axial][data-shown$=sct]")
    first = int(axial.get_attribute("data-shown").split()[0])
    canvas, pointer = axial.locator("canvas"), {"x": 170, "y": 290}
    canvas.hover(position=pointer)
    for step in (1, 2):
        page.mouse.wheel(0, -100)
        await_plane(page, "axial", f"{first + step} sct")
    hu, *position_mm = map(float, re.findall(r"-?\d+", page.locator(".readout").inner_text()))
    grey = canvas.evaluate(GREY_AT, list(pointer.values()))

    page.get_by_label("Overlay", exact=True).select_option("mr_t2")
    await_plane(page, "axial", f"{first + 2} sct mr_t2")
    page.get_by_role("button", name="Checkerboard").click()
    coronal = page.locator("[data-orientation=coronal][data-shown$=mr_t2]")
    row = int(coronal.get_attribute("data-shown").split()[0])
    coronal.locator("canvas").press("PageDown")
    await_plane(page, "coronal", f"{row - 10} sct mr_t2")
    return hu, position_mm, grey


def delivered_hu_around(datasets, position_mm):
    """3 x 3 pixels. They are over 1 mm wide, so a position in whole millimetres names one."""
    nearest = min(datasets, key=lambda one: abs(one.ImagePositionPatient[2] - position_mm[2]))
    place = np.subtract(position_mm, nearest.ImagePositionPatient)[:2] / nearest.PixelSpacing[0]
    column, row = place.round().astype(int)
    return nearest.pixel_array[row - 1 : row + 2, column - 1 : column + 2]


def test_a_physicist_reviews_and_releases_a_case_that_a_viewer_can_only_see(clinic, rhonode, tmp_path):
    for role in (UserRole.VIEWER, UserRole.PHYSICIST):
        add_user(clinic.home, role, role, PASSWORD, PHYSICIST)
    with (
        rhonode_serve(clinic.home.folder, tmp_path / "serve.log") as node,
        orthanc(tmp_path / "orthanc") as tps,
        browser_page(re.search(r"console is at (\S+)\.", node.log.read_text())[1]) as page,
    ):
        complaints = []
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        page.on("pageerror", complaints.append)
        page.on(
            "console", lambda message: complaints.append(message.text) if message.type == "error" else None
        )
        address = ("--ae-title", tps.ae_title, "--host", LOOPBACK, "--port", tps.port)
        rhonode("destination", "add", "tps", *address, "--kind", "tps")
        clinic.rule(model="simulated-pelvis-t2")

        log_in(page, "viewer")
        send_patient(node.port, tmp_path)
        page.locator("#cases .pill.held").wait_for()
        page.get_by_role("link", name=NAME).click()
        page.get_by_text("A physicist can decide").wait_for()
        assert page.locator("h1").inner_text() == NAME
        assert page.get_by_role("button", name="Release").count() == 0
        page.get_by_role("button", name="Log out").click()
        page.wait_for_url("**/login")

        log_in(page, "physicist")
        page.get_by_role("link", name=NAME).click()
        hu, position_mm, grey = look_through(page)
        assert tps.datasets() == []
        page.get_by_label("Reason").fill("The outline and the bones agree with the MR.")
        page.get_by_role("button", name="Release").click()
        page.locator("#state .delivered").wait_for()

        delivered = tps.datasets()
        assert len(delivered) == clinic.case()["results"][-1]["deliveries"][0]["files"]
        assert {str(one.PatientName) for one in delivered} == {NAME}
        around = delivered_hu_around(delivered, position_mm)
        assert -500 < hu == around[1, 1]
        darkest, brightest = np.interp((around.min(), around.max()), (-160, 240), (0, 255))
        assert darkest - 2 <= grey <= brightest + 2
        assert complaints == []
        assert "script" not in node.log.read_text()
