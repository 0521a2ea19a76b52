"""`rhonode density` and `rhonode sct`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from conversion.terms import Product
from node.cli.options import DEFAULT_HOME, HomeFolder, OutFolder
from node.cli.terminal import EXIT_WOULD_HOLD, print_table, progress_bar

if TYPE_CHECKING:
    from node.home import Home
    from node.pipeline.job import Job

app = typer.Typer()

Inputs = Annotated[
    list[Path], typer.Argument(metavar="PATH...", help="One patient's DICOM files or folders.")
]
Model = Annotated[str | None, typer.Option(help="A name from `rhonode model list`.")]


@app.command()
def density(
    paths: Inputs,
    out: OutFolder,
    model: Model = None,
    calibration: Annotated[str | None, typer.Option(help="Default: the one that fits the scan.")] = None,
    scanner_maps: Annotated[
        bool, typer.Option("--scanner-maps", help="Use syngo.via's electron density and 80 keV series.")
    ] = False,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Make density and SPR from twin-beam CT and MR in folders."""
    from node.home import Home
    from node.pipeline.offline import folder_job

    site = Home(home)
    job = folder_job(
        site,
        Product.DENSITY,
        paths,
        model_name=model,
        calibration_name=calibration,
        scanner_maps=scanner_maps,
    )
    _run(site, job, out)


@app.command()
def sct(
    paths: Inputs,
    out: OutFolder,
    model: Model = None,
    calibration: Annotated[str | None, typer.Option(help="The HU curve for the range map.")] = None,
    with_ct: Annotated[bool, typer.Option("--with-ct", help="Compare with the CT among the paths.")] = False,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Make a synthetic CT from MR in folders."""
    from node.home import Home
    from node.pipeline.offline import folder_job

    site = Home(home)
    job = folder_job(
        site, Product.SCT, paths, model_name=model, calibration_name=calibration, with_ct=with_ct
    )
    _run(site, job, out)


def _run(home: "Home", job: "Job", out: Path) -> None:
    from node.pipeline.offline import run_to_folder

    with progress_bar() as progress:
        summary = run_to_folder(home, job, out, progress)
    rows = [(check.name, "pass" if check.passed else "FAIL", check.reason) for check in summary.checks]
    print_table(("check", "result", "reason"), rows)
    for note in summary.provenance.notes:
        typer.echo(note)
    typer.echo(f"{summary.verdict}. Wrote {', '.join(summary.quantities)} and the report to {out}.")
    if not summary.passed:
        raise typer.Exit(EXIT_WOULD_HOLD)
