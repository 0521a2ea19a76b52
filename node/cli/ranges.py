"""`rhonode range`."""

import math
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from conversion.errors import InputError
from node.cli.options import DEFAULT_HOME, HomeFolder
from node.cli.terminal import AsJson, print_json, print_listing, print_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from conversion.calibration.documents import HuCurve
    from conversion.protons.comparison import RangeComparison
    from conversion.protons.ranges import SpotRanges
    from conversion.protons.summary import ErrorSummary

app = typer.Typer()

_SIGN = "reference minus image"


class ImageQuantity(StrEnum):
    HU = "hu"
    SPR = "spr"


@app.command("range")
def proton_range(
    image: Annotated[Path, typer.Argument(help="A DICOM folder or an image file.")],
    reference: Annotated[
        Path | None, typer.Option(help="Compare with this image, in the same frame.")
    ] = None,
    sample: Annotated[
        list[Path] | None, typer.Option(help="A dropout sample of IMAGE, for the random error. Repeat it.")
    ] = None,
    quantity: Annotated[ImageQuantity, typer.Option(help="What the images hold.")] = ImageQuantity.HU,
    calibration: Annotated[str | None, typer.Option(help="The HU curve, such as reference-120kvp.")] = None,
    energy: Annotated[float, typer.Option(metavar="MEV", help="From 70 to 230.")] = 200,
    gantry: Annotated[float, typer.Option(metavar="DEG", help="IEC 61217: 0 is from above.")] = 270,
    isocentre: Annotated[
        str | None, typer.Option(metavar="X,Y,Z", help="In mm, LPS. Default: the body's centre.")
    ] = None,
    grid: Annotated[int, typer.Option(metavar="N", help="N x N spots over 10 x 10 cm.")] = 11,
    plot: Annotated[Path | None, typer.Option(help="Draw the result in this PNG, PDF or SVG file.")] = None,
    as_json: AsJson = False,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Find the proton range of a field of spots."""
    from conversion.protons.beam import Beam
    from conversion.protons.ranges import spot_ranges
    from conversion.protons.reading import read_range_image

    if sample and (reference is None or len(sample) < 2):
        raise InputError(f"--sample was given {len(sample)} times. Give it at least twice, with --reference.")
    if plot and (plot.exists() or plot.suffix.lower() not in (".png", ".pdf", ".svg")):
        raise InputError(f"--plot is {plot}. Give a new file whose name ends in .png, .pdf or .svg.")
    curve = _curve(home, quantity, calibration)
    scan = read_range_image(image, curve)
    truth = read_range_image(reference, curve) if reference else None
    beam = Beam(
        energy_mev=energy,
        gantry_deg=gantry,
        isocentre_mm=None if isocentre is None else _point_mm(isocentre),
        spots_per_side=grid,
        patient_position=(truth if truth and truth.info.patient_position else scan).patient_position,
    )
    comparison = None
    if truth:
        from conversion.protons.comparison import compare_ranges

        samples = (read_range_image(path, curve).beside(scan) for path in sample or ())
        comparison = compare_ranges(scan.beside(truth), truth.medium, beam, samples=samples)
    ranges = comparison.image if comparison else spot_ranges(scan.medium, beam)
    if not ranges.hits.any():
        raise InputError(
            f"No spot meets the body in {image} with the isocentre at {_text(ranges.isocentre_mm)}. "
            f"The body's centre is at {_text(scan.medium.centre_mm)}."
        )
    if plot:
        from conversion.protons.plots import comparison_figure, range_figure

        _save(comparison_figure([comparison]) if comparison else range_figure(ranges), plot)
    _print(ranges, comparison, as_json=as_json)


def print_range_errors(summaries: Mapping[str, "ErrorSummary"]) -> None:
    """One column for the spots compared by range, and one for those compared by thickness."""
    columns = [summary.model_dump() for summary in summaries.values()]
    rows = [
        [name.replace("_", " "), *(_rounded(column[name]) for column in columns)]
        for name in next(iter(columns), ())
    ]
    print_table((f"error, {_SIGN}", *summaries), rows)


def _curve(home: Path, quantity: ImageQuantity, name: str | None) -> "HuCurve | None":
    if quantity is ImageQuantity.SPR:
        if name is not None:
            raise InputError(f"An SPR image needs no curve, yet --calibration is {name!r}. Leave it out.")
        return None
    if name is None:
        raise InputError(
            "Turning HU into stopping power needs a curve. Give --calibration with a name from "
            "`rhonode calibration list`, or reference-120kvp for the generic one."
        )
    from node.commissioning.calibrations import find_curve
    from node.home import Home

    return find_curve(Home(home), name)


def _point_mm(text: str) -> tuple[float, float, float]:
    try:
        x, y, z = map(float, text.split(","))
    except ValueError:
        raise InputError(f"--isocentre is {text!r}. Give three numbers in mm, such as 0,-12.5,300.") from None
    return x, y, z


def _save(figure: "Figure", path: Path) -> None:
    try:
        figure.savefig(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Give another --plot file.") from error


def _print(ranges: "SpotRanges", comparison: "RangeComparison | None", *, as_json: bool) -> None:
    beam = ranges.beam
    u_mm, v_mm = beam.spots_mm.T
    columns = {
        "u_mm": u_mm,
        "v_mm": v_mm,
        "r80_mm": ranges.r80_mm,
        "wet_mm": ranges.wet_mm,
        "two_peaked": ranges.two_peaked,
    }
    summaries = {}
    if comparison:
        from conversion.protons.summary import summarise

        summaries = summarise([comparison])
        columns |= {
            "reference_r80_mm": comparison.reference.r80_mm,
            "reference_wet_mm": comparison.reference.wet_mm,
            "reference_two_peaked": comparison.reference.two_peaked,
            "error_mm": comparison.error_mm,
            "error_percent": comparison.error_percent,
            "random_mm": comparison.random_mm,
        }
    spots = [
        {name: _rounded(values[spot].item()) for name, values in columns.items()} for spot in range(len(u_mm))
    ]
    if as_json:
        field = {
            "energy_mev": beam.energy_mev,
            "gantry_deg": beam.gantry_deg,
            "patient_position": beam.patient_position,
            "isocentre_mm": ranges.isocentre_mm,
        }
        errors = {"sign": _SIGN} | {kind: summary.model_dump() for kind, summary in summaries.items()}
        print_json(field | {"spots": spots} | ({"errors": errors} if comparison else {}))
        return
    print_listing("spots", spots, as_json=False)
    typer.echo(
        f"{beam.energy_mev:g} MeV, gantry {beam.gantry_deg:g}, {beam.patient_position}, "
        f"isocentre {_text(ranges.isocentre_mm)}: {ranges.stops.sum()} of {len(spots)} spots stop "
        f"in the body, {ranges.two_peaked.sum()} with two peaks."
    )
    if comparison:
        print_range_errors(summaries)


def _rounded(value: float | None) -> float | None:
    if isinstance(value, float):
        return None if math.isnan(value) else round(value, 2)
    return value


def _text(point_mm: tuple[float, float, float]) -> str:
    return ",".join(f"{value:.1f}" for value in point_mm)
