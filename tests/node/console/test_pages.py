"""What the pages show, and what their forms do."""

import re
from io import BytesIO
from pathlib import Path

import pytest
from PIL import Image

from conversion.checks.check import Check
from conversion.dicom.pixels import load_volume
from conversion.terms import Quantity, Role
from node.commissioning.models import describe_model
from node.console.range_charts import range_charts
from node.pipeline.summary import RangeMap, SpotRange
from node.site.destinations import list_destinations
from node.site.rules import list_rules
from node.site.sources import list_sources
from tests.dicom_files import stacks_of
from tests.node.clinic import LOOPBACK, scan
from tests.node.console.results import REPORT, hold_result, write_result
from tests.node.console.visitors import logged_in

MARKUP = "<script>`<script>`"
RANGE_MAP = RangeMap(
    energy_mev=200,
    isocentre_mm=(0, 0, 0),
    spots=[
        SpotRange(u_mm=u, v_mm=v, r80_mm=r80, wet_mm=300, two_peaked=False)
        for u, v, r80 in ((-5, -5, 240), (5, -5, 250), (-5, 5, 260), (5, 5, None))
    ],
)


@pytest.fixture
def held(desk, tmp_path):
    """Case 1 is held with a stored result, and all its text is markup."""
    desk.rule(name=MARKUP)
    series = scan("mr_t1", PatientName=MARKUP, PatientID=MARKUP, SeriesDescription=f"t1_tse {MARKUP}")
    desk.store(series)
    (stack,) = stacks_of(series, tmp_path / "mr")
    folder = hold_result(desk.home, checks=[Check(name=MARKUP, passed=False, reason=MARKUP)])
    write_result(folder, {Quantity.SCT: load_volume(stack)}, {Role.MR_T1: stack}, range_map=RANGE_MAP)
    return desk


def listed_cases(response):
    return [int(number) for number in re.findall(r'href="/cases/(\d+)"', response.text)]


def test_what_scanners_and_users_wrote_stays_text_on_every_page(app, held):
    admin = logged_in(app, "admin")
    endpoint = {"ae_title": "<script>", "host": LOOPBACK, "port": 1}
    pages = [admin.submit("/destinations/add", name=MARKUP, kind="pacs", **endpoint)]
    pages += [admin.get(address) for address in ("/", "/cases/1", "/alerts", "/rules", "/system")]
    pages += [admin.get("/", params={"search": f'">{MARKUP}'}), admin.get(f"/models/{MARKUP}")]
    pages += [admin.submit("/cases/1/reject", reason=MARKUP), admin.get("/audit")]
    for page in pages:
        assert ("&lt;script&gt;" in page.text, "<script>" in page.text) == (True, False), page.url


def test_a_release_is_signed_by_the_login_and_needs_a_reason(app, held):
    physicist = logged_in(app, "physicist")
    assert "The reason is empty" in physicist.submit("/cases/1/release", version=1, reason=" ").text
    assert held.case()["state"] == "held"
    assert "Released case 1" in physicist.submit("/cases/1/release", version=1, reason="Looked.").text
    entry = held.case()["history"][0]
    assert (held.case()["state"], entry["by"], entry["reason"]) == ("sending", "physicist", "Looked.")


def test_a_result_that_came_after_the_page_was_opened_is_not_released(app, held):
    physicist = logged_in(app, "physicist")
    assert "/release" in physicist.get("/cases/1?version=1").text
    hold_result(held.home)
    assert "/release" not in physicist.get("/cases/1?version=1").text
    assert "version 2, not 1" in physicist.submit("/cases/1/release", version=1, reason="Looked.").text
    assert held.case()["state"] == "held"


def test_the_report_outlasts_the_results_images(app, held):
    viewer = logged_in(app, "viewer")
    assert viewer.get("/cases/1/results/1/layers").json()["counts"] == [8, 8, 15]
    for path in Path(held.case()["results"][0]["folder"]).iterdir():
        if path.suffix != ".pdf":
            path.unlink()
    assert "no longer stored" in viewer.get("/cases/1").text
    assert viewer.get("/cases/1/results/1/layers").status_code == 404
    report = viewer.get("/cases/1/results/1/report.pdf")
    assert (report.content, report.headers["Content-Type"]) == (REPORT, "application/pdf")


def test_an_address_that_names_nothing_gets_a_page_that_says_why(app, held):
    viewer = logged_in(app, "viewer")
    for address, cause in {
        "/cases/9": "no case 9",
        "/cases/1?version=2": "no version 2",
        "/cases/1/results/0/layers": "no version 0",
        "/cases/1/results/1/layers/density/axial/0": "no image named",
        "/cases/1/results/1/layers/sct/axial/-1": "from 0 to 14",
        "/cases/1/results/1/layers/mr_t1/coronal/8": "from 0 to 7",
        "/?state=lost": "state: ",
        f"/audit?before={2**70}": "before: ",
    }.items():
        response = viewer.get(address)
        assert (response.is_client_error, cause in response.text) == (True, True), address


def test_the_worklist_is_searched_filtered_and_paged(app, desk, monkeypatch):
    monkeypatch.setattr("node.console.pages.cases.PAGE_LENGTH", 2)
    desk.rule()
    for number, name in enumerate(("Smith^Ann", "Jones^Bo", "Smith^Cy")):
        desk.store(scan("mr_t1", PatientID=f"P{number}", PatientName=name))
    hold_result(desk.home, 2)
    viewer = logged_in(app, "viewer")
    newest = viewer.get("/")
    assert (listed_cases(newest), "Smith, Cy" in newest.text) == ([3, 2], True)
    assert listed_cases(viewer.get(re.search(r'href="(\S+)">Older', newest.text)[1])) == [1]
    assert listed_cases(viewer.get("/?search=smith+")) == [3, 1]
    assert listed_cases(viewer.get("/?search=Smith,+Ann")) == [1]
    assert listed_cases(viewer.get("/?state=held")) == [2]


def test_a_physicist_sees_repeated_series_and_chooses_one(app, desk):
    desk.rule()
    desk.store([*scan("mr_t1"), *scan("mr_t1", slices=20), *scan("mr_t2")])
    physicist = logged_in(app, "physicist")
    offered = re.findall(r'name="volume-mr_t1" value="(\d+)"', physicist.get("/cases/1").text)
    assert len(offered) == 2
    assert Image.open(BytesIO(physicist.get(f"/volumes/{offered[1]}/preview.png").content)).getbbox()
    assert "No series is chosen" in physicist.submit("/cases/1/choose").text
    physicist.submit("/cases/1/choose", **{"volume-mr_t1": offered[1]}, reason="The first has motion.")
    assert desk.case()["state"] == "queued"
    assert [one["volume"] for one in desk.case()["series"] if one["used"]] == [int(offered[1])]


def test_a_physicist_can_use_a_series_that_matching_doubts(app, desk):
    desk.rule()
    desk.store(scan("mr_t1", slices=5))
    physicist = logged_in(app, "physicist")
    page = physicist.get("/cases/1").text
    assert "Use anyway" in page
    physicist.submit("/cases/1/choose", **dict(re.findall(r'name="(volume-.*?)" value="(.*?)"', page)))
    assert desk.case()["state"] == "queued"


def test_a_physicist_acknowledges_an_alert_and_approves_a_model(app, held):
    physicist = logged_in(app, "physicist")
    assert "Nothing needs attention" in physicist.submit("/alerts/1/acknowledge").text
    assert "Approved by physicist" in physicist.submit("/models/light-sct/approve", reason="Validated.").text
    assert describe_model(held.home, "light-sct")["approved"]


def test_an_admin_connects_the_node(app, desk):
    admin, home = logged_in(app, "admin"), desk.home
    desk.peer("pacs", "pacs")
    assert "pacs answered" in admin.submit("/destinations/echo", name="pacs").text
    assert (
        "port" in admin.submit("/destinations/add", name="a", kind="tps", ae_title="A", host="a", port=0).text
    )
    admin.submit("/destinations/remove", name="tps")
    assert [one["name"] for one in list_destinations(home)] == ["pacs"]
    admin.submit("/sources/remove", ae_title="SCANNER", host=LOOPBACK)
    assert list_sources(home) == []
    admin.submit("/rules/add", name="limb", model="light-sct", send_to=["pacs"], with_ct="true")
    admin.submit("/rules/switch", name="limb", enabled="False")
    (rule,) = list_rules(home)
    assert (rule["product"], rule["with_ct"], rule["enabled"]) == ("sct", True, False)


def test_a_calibrations_page_shows_its_table(app):
    viewer = logged_in(app, "viewer")
    assert "/calibrations/reference-120kvp" in viewer.get("/commissioning").text
    assert viewer.get("/calibrations/reference-120kvp").text.count("<tr>") > 5


def test_the_range_map_has_the_head_on_top_and_no_colour_without_a_value():
    r80, _ = range_charts(RANGE_MAP)
    cells = {(cell.row, cell.column): cell for cell in r80.cells}
    assert (r80.low_mm, r80.high_mm) == (240, 260)
    assert (cells[0, 0].colour, cells[1, 0].colour, cells[0, 1].colour) == (r80.bar[-1], r80.bar[0], "")
