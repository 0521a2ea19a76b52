"""`rhonode demo`."""

import shlex
import time
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from conversion.terms import Quantity
from node.cli.terminal import print_table, progress_bar

if TYPE_CHECKING:
    from node.demo.scoring import Comparison

app = typer.Typer()


@app.command()
def demo(
    out: Annotated[
        Path | None,
        typer.Option(
            file_okay=False,
            help="An empty folder for the picture and reports. Default: a new one in rhonode-demo.",
        ),
    ] = None,
    keep: Annotated[
        bool, typer.Option("--keep", help="Also keep the node and all DICOM files there.")
    ] = False,
) -> None:
    """Send a simulated patient through a temporary node to a stand-in planning system."""
    started = time.monotonic()

    def narrate(step: str, what: str) -> None:
        typer.echo(f"{time.monotonic() - started:5.0f} s  {step:<13}{what}")

    from node.out_folder import empty_out_folder

    out = empty_out_folder(out or Path("rhonode-demo", time.strftime("%Y%m%d-%H%M%S")))
    typer.secho("rhonode demo", bold=True, nl=False)
    typer.echo(": simulated images, a real node, real DICOM on loopback.\n")
    with nullcontext(out) if keep else TemporaryDirectory(dir=out) as folder, progress_bar() as progress:
        from node.demo.journey import make_journey
        from node.demo.picture import draw_picture
        from node.demo.scoring import compare

        journey = make_journey(Path(folder), narrate, progress)
        progress("drawing", 0)
        comparisons = compare(journey)
        draw_picture(journey.scans, comparisons, out / "demo.png")
    for product, pdf in journey.reports.items():
        (out / f"{product}-report.pdf").write_bytes(pdf)

    _print_errors(comparisons)
    typer.echo(f"Picture  {out / 'demo.png'}")
    typer.echo(f"Reports  {out}/{{{','.join(journey.reports)}}}-report.pdf")
    if keep:
        typer.echo(f"Explore  rhonode --home {shlex.quote(str(out / 'node'))} case show 1")


def _print_errors(comparisons: Mapping[Quantity, "Comparison"]) -> None:
    from node.demo.scoring import TISSUES
    from node.demo.site import MODELS

    typer.secho("\nMean absolute error per voxel, as received, against the truth", bold=True)
    rows = [
        (
            tissue,
            f"{comparisons[Quantity.DENSITY].error_percent(tissue):5.1f} %",
            f"{comparisons[Quantity.SPR].error_percent(tissue):5.1f} %",
            f"{comparisons[Quantity.SCT].mean_absolute_error(tissue):4.0f} HU",
        )
        for tissue in TISSUES
    ]
    print_table(("", "Density", "Stopping power", "Synthetic CT"), rows)
    typer.echo(f"The models {' and '.join(MODELS.values())} were trained on simulated data.")
    typer.echo("These figures say nothing about real patients.\n")
