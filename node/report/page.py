"""Lays the report out on one A4 page."""

import textwrap
import warnings
from collections.abc import Mapping
from io import BytesIO

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import FigureCanvasPdf
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from conversion.checks.check import Check, limit_text
from conversion.registration.transform import Registration
from conversion.terms import Product, Quantity, Role
from conversion.volume import Volume
from node.pipeline.summary import ResultSummary
from node.report.anatomy import draw_anatomy
from node.report.range_map import draw_range_map

_WIDTH_MM, _HEIGHT_MM, _MARGIN_MM = 210, 297, 12
_COLUMN_MM = (_WIDTH_MM - 2 * _MARGIN_MM) / 3
_PICTURES_MM, _RANGE_MM = 88, 42
_LINE_MM = 3.2
_GREEN, _RED, _GREY = "#1b7a43", "#b3261e", "#5f6670"
_TITLES = {Product.DENSITY: "Density and stopping power", Product.SCT: "Synthetic CT"}


def render_report(
    summary: ResultSummary,
    volumes: Mapping[Role, Volume],
    maps: Mapping[Quantity, Volume],
    registrations: Mapping[tuple[Role, ...], Registration],
) -> bytes:
    """The report as PDF. Failed checks come first, and the pictures shrink if the text needs the room."""
    # A title with a fixed height is placed without measuring every tick first.
    style = rc_context({"font.size": 6.8, "axes.titlesize": 7.5, "axes.titley": 1, "text.parse_math": False})
    with style, warnings.catch_warnings():
        # The font lacks some scripts. The warning would put letters of the patient's name in the log.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        page = _Page()
        _write_head(page, summary)
        _write_checks(page, summary.checks)
        _write_inputs(page, summary)
        _write_making(page, summary)
        wanted_mm = _PICTURES_MM + (_RANGE_MM if summary.range_map else 0)
        scale = min(max((_HEIGHT_MM - _MARGIN_MM - 20 - page.top_mm) / wanted_mm, 0.3), 1)
        page.heading("Images")
        page.top_mm += 3
        views = zip(
            page.panels(0.58 * _PICTURES_MM * scale), page.panels(0.32 * _PICTURES_MM * scale), strict=True
        )
        draw_anatomy(list(views), summary, volumes, maps, registrations)
        page.top_mm += 10
        if beam := summary.range_map:
            page.heading(
                f"{beam.energy_mev:g} MeV protons from the patient's right: beam's-eye view, head up"
            )
            page.top_mm += 3
            draw_range_map(page.panels(_RANGE_MM * scale - 8), beam)
        pdf = BytesIO()
        FigureCanvasPdf(page.figure).print_figure(pdf, dpi=170, metadata={"Title": "rhonode report"})
    return pdf.getvalue()


class _Page:
    """Writes downwards from `top_mm`."""

    def __init__(self) -> None:
        self.figure = Figure(figsize=(_WIDTH_MM / 25.4, _HEIGHT_MM / 25.4))
        self.top_mm: float = _MARGIN_MM

    def text(
        self, text: str, *, left_mm: float = 0, size: float = 6.8, colour: str = "black", bold: bool = False
    ) -> None:
        x, y = (_MARGIN_MM + left_mm) / _WIDTH_MM, 1 - self.top_mm / _HEIGHT_MM
        self.figure.text(x, y, text, size=size, color=colour, weight="bold" if bold else "normal")

    def heading(self, text: str) -> None:
        self.top_mm += 2.2
        self.text(text, size=8.5, bold=True)
        self.top_mm += 4

    def entry(self, label: str, text: str, *, colour: str = _GREY, bold: bool = False) -> None:
        self.text(label, colour=colour, bold=bold)
        for line in textwrap.wrap(text, 118, max_lines=4) or [""]:
            self.text(line, left_mm=36, colour=colour if bold else "black")
            self.top_mm += _LINE_MM

    def banner(self, text: str, colour: str) -> None:
        corner = (_MARGIN_MM / _WIDTH_MM, 1 - (self.top_mm + 8) / _HEIGHT_MM)
        self.figure.add_artist(Rectangle(corner, 3 * _COLUMN_MM / _WIDTH_MM, 8 / _HEIGHT_MM, color=colour))
        self.top_mm += 5.2
        self.text(textwrap.shorten(text, 85, placeholder=" …"), left_mm=3, size=10, colour="white", bold=True)
        self.top_mm += 6

    def panels(self, height_mm: float) -> list[Axes]:
        self.top_mm += height_mm
        bottom, width, height = (
            1 - self.top_mm / _HEIGHT_MM,
            (_COLUMN_MM - 2) / _WIDTH_MM,
            height_mm / _HEIGHT_MM,
        )
        self.top_mm += 1
        lefts = ((_MARGIN_MM + column * _COLUMN_MM) / _WIDTH_MM for column in range(3))
        return [self.figure.add_axes((left, bottom, width, height)) for left in lefts]


def _write_head(page: _Page, summary: ResultSummary) -> None:
    patient = summary.sources[0].info.patient
    page.top_mm += 3
    page.text(_TITLES[summary.product], size=14, bold=True)
    page.text(f"rhonode · {summary.made_at:%Y-%m-%d %H:%M} UTC", left_mm=147, colour=_GREY)
    page.top_mm += 5.5
    born = f"born {patient.birth_date}" if patient.birth_date else ""
    facts = (patient.name.replace("^", " "), f"ID {patient.id}", born, patient.sex)
    page.text("  ·  ".join(filter(None, facts)), size=9)
    page.top_mm += 2.5
    page.banner(summary.verdict, _GREEN if summary.passed else _RED)


def _write_checks(page: _Page, checks: tuple[Check, ...]) -> None:
    page.heading("Checks")
    for check in sorted(checks, key=lambda check: check.passed):
        if not check.passed:
            page.entry(f"✗ {check.name}", check.reason, colour=_RED, bold=True)
        else:
            limit = f" Limit {limit_text(check.limit, check.unit)}." if check.limit else ""
            page.entry(f"✓ {check.name}", check.reason + limit, colour=_GREEN)


def _write_inputs(page: _Page, summary: ResultSummary) -> None:
    page.heading("Series, and why")
    for role, stack in summary.stacks.items():
        when = f", {stack.info.acquired_at:%Y-%m-%d %H:%M}" if stack.info.acquired_at else ""
        page.entry(role, f"{stack.label}{when}: {stack.role_reason}.")
    if summary.matching:
        page.entry("matching", " ".join(summary.matching))


def _write_making(page: _Page, summary: ResultSummary) -> None:
    made = summary.provenance
    page.heading("Model and calibration")
    page.entry("model", f"{made.model_name} ({made.model_hash[:16]}), rhonode {made.software_version}")
    page.entry("calibration", made.calibration or "none")
    if made.notes:
        page.entry("notes", " ".join(made.notes))
