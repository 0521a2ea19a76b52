"""`rhonode train sct` and `rhonode evaluate sct`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from conversion.terms import Role
from models.sct.architectures import Architecture
from node.cli.model_arguments import named_model
from node.cli.options import DEFAULT_HOME, HomeFolder, OutFolder
from node.cli.terminal import print_table, progress_bar

train = typer.Typer()
evaluate = typer.Typer()

PairsFolder = Annotated[Path, typer.Argument(help="Each patient's MR and CT, filed in any way.")]
CurveName = Annotated[
    str | None, typer.Option("--calibration", help="The HU curve of the CT scanner, for proton range.")
]


@train.command("sct")
def train_model(
    folder: PairsFolder,
    out: OutFolder,
    name: Annotated[str | None, typer.Option(help="The model's name. Default: that of --out.")] = None,
    validation: Annotated[
        Path | None, typer.Option(help="Validation patients. Default: a fifth of those in FOLDER.")
    ] = None,
    role: Annotated[
        list[Role] | None, typer.Option(help="An MR input; repeat for several. Default: the one found.")
    ] = None,
    architecture: Annotated[
        Architecture | None, typer.Option(help="Default: unet-small. unet-large needs a GPU.")
    ] = None,
    start: Annotated[
        str | None, typer.Option("--from", help="Fine-tune this model: a name or folder.")
    ] = None,
    steps: Annotated[int, typer.Option(min=1, help="How long to train.")] = 20_000,
    calibration: CurveName = None,
    anatomy: Annotated[str, typer.Option(help="The anatomy in scope, in words, for the card.")] = "",
    body_part: Annotated[
        list[str] | None, typer.Option(help="A BodyPartExamined in scope, besides those in the data.")
    ] = None,
    source: Annotated[str, typer.Option(help="Where the data came from, for the card.")] = "",
    simulated: Annotated[bool, typer.Option("--simulated", help="The patients are not real.")] = False,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Train an sCT model on your own MR and CT. After an interruption, the same command resumes."""
    from conversion.dicom.folders import find_stacks
    from models.sct.training.plan import Plan
    from models.sct.training.train import train_sct
    from node.commissioning.calibrations import find_curve
    from node.home import Home

    site = Home(home)
    plan = Plan(
        name=name or out.resolve().name,
        steps=steps,
        architecture=architecture,
        roles=tuple(role or ()),
        start=named_model(site, start) if start else None,
        curve=find_curve(site, calibration) if calibration else None,
        anatomy=anatomy,
        body_parts=tuple(body_part or ()),
        source=source,
        simulated=simulated,
    )
    with progress_bar() as progress:
        progress("reading headers", 0)
        stacks = find_stacks([folder], site.patterns)
        held_out = find_stacks([validation], site.patterns) if validation else None
        trained = train_sct(stacks, plan, out, validation_stacks=held_out, progress=progress)
    _print_dropped(trained.dropped)
    card = trained.bundle.card
    print_table(["figure", "value"], [(figure, f"{value:.5g}") for figure, value in card.figures.items()])
    typer.echo(f"{card.name}: {card.trained_on}")
    typer.echo(f"Next: `rhonode evaluate sct` on other patients, then `rhonode model add {out}`.")


def _print_dropped(dropped: Mapping[str, str]) -> None:
    for patient_id, reason in dropped.items():
        typer.echo(f"Dropped {patient_id}: {reason}")
