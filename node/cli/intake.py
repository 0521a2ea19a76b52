"""`rhonode import` and `rhonode fetch`."""

from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from conversion.errors import InputError
from node.cli.options import DEFAULT_HOME, HomeFolder, open_home, signed
from node.cli.printing import print_records
from node.cli.terminal import AsJson, progress_bar

app = typer.Typer()


class Modality(StrEnum):
    CT = "CT"
    MR = "MR"


@app.command("import")
def import_files(
    paths: Annotated[list[Path], typer.Argument(metavar="FOLDER...", help="DICOM folders or files.")],
    sender: Annotated[str, typer.Option(metavar="AE_TITLE", help="The sender that rules see.")] = "IMPORT",
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Store a folder's CT and MR images as if a scanner had sent them."""
    from node.lock import is_running
    from node.receive.importing import import_files

    site = open_home(home)
    with progress_bar() as progress:
        done = import_files(site, paths, signed(), progress, sender=sender)
    typer.echo(f"Imported {done.image_count} images in {done.series_count} series.")
    if done.other_count:
        typer.echo(f"Left out {done.other_count} DICOM files that are not CT or MR images.")
    if not is_running(site):
        typer.echo("They will be matched once `rhonode serve` runs.")
    if done.conflicts:
        raise InputError(
            f"{len(done.conflicts)} files, such as {done.conflicts[0]}, have the UID of a stored image but "
            "other content. They are in quarantine. See `rhonode alert list`."
        )


@app.command()
def fetch(
    pacs: Annotated[str, typer.Argument(help="The name of a destination.")],
    patient: Annotated[str, typer.Option(metavar="ID", help="The exact patient ID. It has no wildcards.")],
    modality: Annotated[Modality | None, typer.Option(case_sensitive=False, help="Default: both.")] = None,
    since: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d", "%Y%m%d"], help="Leave out earlier studies.")
    ] = None,
    series: Annotated[
        list[str] | None, typer.Option(metavar="UID", help="Only this one. Repeatable.")
    ] = None,
    only_list: Annotated[bool, typer.Option("--list", help="Show the series, and fetch nothing.")] = False,
    as_json: AsJson = False,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Fetch a patient's CT and MR series from a PACS, by C-FIND and C-MOVE."""
    from node.fetch import by_hand

    site = open_home(home)
    wish = by_hand.Wish(
        patient_id=patient.strip(),
        modalities=[modality] if modality else list(Modality),
        since=since.date() if since else None,
        series_uids=series or (),
    )
    found = by_hand.search(site, pacs, wish)
    if not only_list:
        with progress_bar() as progress:
            by_hand.fetch(site, pacs, found, signed(), progress)
    print_records("series", [by_hand.describe_series(site, one) for one in found], as_json=as_json)
