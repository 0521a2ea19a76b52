"""`rhonode demo`."""

import logging
import shlex
import signal
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from conversion.terms import Quantity
from node.cli.terminal import print_table, progress_bar

if TYPE_CHECKING:
    from node.demo.scoring import Comparison
    from node.home import Home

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
        bool,
        typer.Option(
            "--keep", help="Keep the node and the DICOM files there too, and leave the console open."
        ),
    ] = False,
) -> None:
    """Send a simulated patient through a temporary node to a stand-in planning system."""
    started = time.monotonic()

    def narrate(step: str, what: str) -> None:
        # The progress bar replaces sys.stdout to keep lines above itself, and echo alone would go round that.
        typer.echo(f"{time.monotonic() - started:5.0f} s  {step:<14}{what}", file=sys.stdout)

    from node.out_folder import empty_out_folder

    out = empty_out_folder(out or Path("rhonode-demo", time.strftime("%Y%m%d-%H%M%S")))
    typer.secho("rhonode demo", bold=True, nl=False)
    typer.echo(": simulated images, a real node, real DICOM on loopback.\n")

    from node import alerts
    from node.demo.clinic import open_clinic
    from node.demo.journey import make_journey, send_patient_with_implant
    from node.demo.picture import draw_picture
    from node.demo.scoring import compare

    # The story tells of each held case, so the log need not.
    alerts.log.addHandler(logging.NullHandler())
    with (
        nullcontext(out) if keep else TemporaryDirectory(dir=out) as folder,
        open_clinic(Path(folder), narrate) as clinic,
    ):
        with progress_bar() as progress:
            journey = make_journey(clinic, narrate, progress)
            if keep:
                send_patient_with_implant(clinic, narrate, progress)
        comparisons = compare(journey)
        _print_errors(comparisons)
        draw_picture(journey.scans, comparisons, out / "demo.png")
        typer.echo(f"Picture  {out / 'demo.png'}")
        for product, pdf in journey.reports.items():
            (report := out / f"{product}-report.pdf").write_bytes(pdf)
            typer.echo(f"Report   {report}")
        if keep:
            _serve_console(clinic.home)
        else:
            typer.echo("\nTo see these cases in the web console: rhonode demo --keep")


def _serve_console(home: "Home") -> None:
    from node.console.process import Console
    from node.demo.site import add_console_user

    name, password = add_console_user(home)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Console(home, 0) as console, suppress(KeyboardInterrupt):
        typer.echo(f"Cases    rhonode --home {shlex.quote(str(home.folder))} case list")
        typer.echo(f"Console  {console.url}  user {name}, password {password}")
        typer.echo("\nThe node is still running. Stop it with Ctrl-C.")
        threading.Event().wait()


def _print_errors(comparisons: Mapping[Quantity, "Comparison"]) -> None:
    from node.demo.scoring import BEAM, TISSUES, range_errors_mm
    from node.demo.site import MODELS

    typer.secho("\nMean absolute error of what arrived, against the truth", bold=True)
    rows = [
        (
            tissue,
            f"{comparisons[Quantity.DENSITY].error_percent(tissue):5.1f} %",
            f"{comparisons[Quantity.SPR].error_percent(tissue):5.1f} %",
            f"{comparisons[Quantity.SCT].mean_absolute_error(tissue):4.0f} HU",
        )
        for tissue in TISSUES
    ]
    spr_mm, sct_mm = range_errors_mm(comparisons).values()
    rows.append((f"Range at {BEAM.energy_mev:g} MeV", "", f"{spr_mm:5.1f} mm", f"{sct_mm:4.1f} mm"))
    print_table(("", "Density", "Stopping power", "Synthetic CT"), rows)
    typer.echo(f"{' and '.join(MODELS.values())} were trained on simulated data like these,")
    typer.echo("so the figures say nothing about real patients.\n")
