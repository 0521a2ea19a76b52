"""`rhonode calibrate`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from conversion.errors import InputError
from node.cli.options import DEFAULT_HOME, HomeFolder
from node.cli.terminal import AsJson, print_json, print_table, progress_bar

if TYPE_CHECKING:
    from conversion.calibration.documents import Calibration
    from node.home import Home

app = typer.Typer()


class Size(StrEnum):
    HEAD = "head"
    BODY = "body"
    AVERAGE = "average"


@app.command()
def calibrate(
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="SCAN_DIR...",
            help="Folders that each hold a dual-energy phantom scan and its inserts.csv or inserts.xlsx. "
            "Or one workbook of the ESTRO/EPTN guide, for a single-energy HU curve.",
        ),
    ],
    name: Annotated[str | None, typer.Option(help="Default: from the scanner and the measurements.")] = None,
    size: Annotated[Size, typer.Option(help="Which of a workbook's CT numbers to fit.")] = Size.AVERAGE,
    as_json: AsJson = False,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Calibrate a CT scanner from phantom scans or a workbook, and store the result for approval."""
    from conversion.calibration.plots import draw_calibration
    from conversion.names import require_name
    from node.commissioning.calibrations import store_calibration
    from node.disk import make_folder
    from node.home import Home

    if name is not None:
        require_name(name, "calibration")
    site = Home(home)
    is_workbook = any(source.suffix.lower() == ".xlsx" for source in sources)
    calibration = _fit_workbook(sources, size) if is_workbook else _fit_scans(sources, site)
    if name is not None:
        calibration = calibration.model_copy(update={"name": name})
    store_calibration(site, calibration)
    picture = make_folder(site.folder / "calibrations") / f"{calibration.name}.png"
    draw_calibration(calibration, picture)
    if as_json:
        print_json(calibration.model_dump(mode="json") | {"picture": picture})
        return
    print_calibration(calibration)
    typer.echo(f"Picture: {picture}")
    typer.echo(f"Stored as {calibration.name}.")
    typer.echo(f"Next, for clinical use: `rhonode calibration approve {calibration.name} --by NAME`.")


def print_calibration(calibration: "Calibration") -> None:
    from conversion.calibration.summary import summarise

    summary = summarise(calibration)
    print_table(summary.columns, summary.rows)
    for fact, value in summary.facts.items():
        typer.echo(f"{fact}: {value}")


def _fit_workbook(workbooks: list[Path], size: Size) -> "Calibration":
    from conversion.calibration.curve import fit_curve
    from conversion.calibration.tables import read_workbook

    if len(workbooks) > 1:
        raise InputError(f"A workbook is among {len(workbooks)} sources. Calibrate each workbook by itself.")
    (workbook,) = workbooks
    samples = read_workbook(workbook, size.value)
    return fit_curve(samples, source=f"{workbook.name}, {size} phantom", stem=f"{workbook.stem} {size}")


def _fit_scans(sources: list[Path], site: "Home") -> "Calibration":
    from conversion.calibration.dual_energy import fit_dual_energy
    from conversion.calibration.phantom import PhantomScan

    folders, scans = dict.fromkeys(source.resolve() for source in sources), []
    with progress_bar() as progress:
        for done, folder in enumerate(folders):
            progress("finding the inserts", done / len(folders))
            scans.append(PhantomScan.from_folder(folder, site.patterns))
        return fit_dual_energy(scans)
