"""`rhonode train sct` and `rhonode evaluate sct`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

from conversion.terms import Product, Role
from models.sct.architectures import Architecture
from node.cli.model_arguments import named_model
from node.cli.options import DEFAULT_HOME, HomeFolder, OutFolder
from node.cli.ranges import print_range_errors
from node.cli.terminal import AsJson, print_json, print_table, progress_bar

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
    steps: Annotated[int, typer.Option(min=1, help="How long to train.")] = 5000,
    calibration: CurveName = None,
    anatomy: Annotated[str, typer.Option(help="The anatomy in scope, in words, for the card.")] = "",
    body_part: Annotated[
        list[str] | None, typer.Option(help="A BodyPartExamined in scope, besides those in the data.")
    ] = None,
    source: Annotated[str, typer.Option(help="Where the data came from, for the card.")] = "",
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


@evaluate.command("sct")
def evaluate_model(
    folder: PairsFolder,
    model: Annotated[str | None, typer.Option(help="A model's name or folder. Default: t1-limb.")] = None,
    out: Annotated[Path | None, typer.Option(file_okay=False, help="A folder for the pictures.")] = None,
    calibration: CurveName = None,
    energy: Annotated[float, typer.Option(metavar="MEV", help="Of the protons, from 70 to 230.")] = 200,
    as_json: AsJson = False,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Score an sCT model against real CT, beside all-water and bulk-density images."""
    from conversion.dicom.folders import find_stacks
    from conversion.protons.beam import Beam
    from models.sct.evaluation.evaluate import evaluate_sct
    from models.sct.evaluation.metrics import mean_figures
    from node.commissioning.calibrations import find_curve
    from node.commissioning.models import default_model
    from node.home import Home
    from node.out_folder import empty_out_folder

    site = Home(home)
    bundle = named_model(site, model) if model else default_model(site, Product.SCT)
    curve_name, beam = calibration or bundle.card.hu_curve, Beam(energy_mev=energy)
    curve = find_curve(site, curve_name) if curve_name else None
    pictures = empty_out_folder(out) if out else None
    with progress_bar() as progress:
        progress("reading headers", 0)
        stacks = find_stacks([folder], site.patterns)
        evaluation = evaluate_sct(
            bundle, stacks, curve=curve, beam=beam, pictures=pictures, progress=progress
        )
    methods = evaluation.by_method()
    if as_json:
        means = {method: mean_figures(patients) for method, patients in methods.items()}
        print_json({"model": bundle.card.name, "hash": bundle.hash, "mean": means, **evaluation.model_dump()})
        return
    _print_figures(methods, f"Mean and SD of {len(evaluation.patients)} patient(s). Errors are CT minus sCT.")
    if evaluation.range_errors:
        typer.echo(
            f"Range at {energy:g} MeV through {curve_name}. The CT is the reference, and the sCT the image."
        )
        print_range_errors(evaluation.range_errors)
    if evaluation.range_intervals:
        _print_figures({name: [own] for name, own in evaluation.range_intervals.items()}, "Range uncertainty")
    _print_dropped(evaluation.dropped)
    for warning in evaluation.warnings:
        typer.echo(f"Warning: {warning}")
    if pictures:
        typer.echo(f"Pictures are in {pictures}.")


def _print_figures(methods: Mapping[str, Sequence[Mapping[str, float]]], title: str) -> None:
    from statistics import fmean, stdev

    def summary(name: str, patients: Sequence[Mapping[str, float]]) -> str:
        values = [figures[name] for figures in patients if name in figures]
        digits = 1 if name.endswith(")") else 3
        spread = f" ± {stdev(values):.{digits}f}" if len(values) > 1 else ""
        return f"{fmean(values):.{digits}f}{spread}" if values else ""

    names = dict.fromkeys(name for patients in methods.values() for figures in patients for name in figures)
    rows = [(name, *(summary(name, patients) for patients in methods.values())) for name in names]
    print_table(["figure", *methods], rows, title=title)
