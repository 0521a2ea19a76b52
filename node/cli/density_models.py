"""`rhonode train density` and `rhonode evaluate density`."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from conversion.errors import InputError
from conversion.progress import Progress
from conversion.terms import Product, Role
from models.density.architectures import MR_ROLES, SCANNER_MAP_ROLES, Variant
from node.cli.model_arguments import named_model
from node.cli.options import DEFAULT_HOME, HomeFolder, OutFolder
from node.cli.terminal import AsJson, print_json, print_table, progress_bar

if TYPE_CHECKING:
    from conversion.calibration.documents import DualEnergyCalibration
    from models.density.evaluation import Scores
    from models.density.phantom_case import PhantomCase
    from node.home import Home

train = typer.Typer()
evaluate = typer.Typer()

_SCANS_HELP = "Folders that each hold a phantom's scans and its inserts.csv or truth.csv."
CalibrationOption = Annotated[
    str | None, typer.Option("--calibration", help="Default: the one made for the scans' protocol.")
]


@train.command("density")
def train_model(
    out: OutFolder,
    variant: Annotated[
        Variant, typer.Option(help="The tissue models learn from simulation and take no scans.")
    ],
    scans: Annotated[list[Path] | None, typer.Argument(metavar="[SCAN_DIR...]", help=_SCANS_HELP)] = None,
    name: Annotated[str | None, typer.Option(help="The model's name. Default: that of --out.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, max=200_000, help="How long to train.")] = None,
    physics_share: Annotated[
        float | None, typer.Option(min=0, max=1, help="Eq. 1's delta, for a tissue model. Default: 0.5.")
    ] = None,
    scanner_maps: Annotated[
        bool, typer.Option("--scanner-maps", help="Take syngo.via's electron density and 80 keV series too.")
    ] = False,
    simulated: Annotated[bool, typer.Option("--simulated", help="The scans are not real.")] = False,
    calibration: CalibrationOption = None,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Train rhonode's tissue model, or one of the paper's five on your phantom scans."""
    name = name or out.resolve().name
    _check_training(out, name, variant, with_scans=bool(scans), with_share=physics_share is not None)

    from models.bundle import write_bundle
    from models.density import paper_training, tissue_training
    from node.home import Home

    extra_roles = SCANNER_MAP_ROLES if scanner_maps else ()
    with progress_bar() as progress:
        if scans:
            roles = (*extra_roles, *(MR_ROLES if variant.with_mr else ()))
            cases = list(_cases(Home(home), scans, roles, calibration, progress))
            card, weights = paper_training.train_paper_model(
                name,
                variant,
                cases,
                simulated=simulated,
                steps=steps or paper_training.STEPS,
                progress=progress,
            )
        else:
            card, weights = tissue_training.train_tissue_model(
                name,
                with_mr=variant.with_mr,
                steps=steps or tissue_training.STEPS,
                physics_share=tissue_training.PHYSICS_SHARE if physics_share is None else physics_share,
                progress=progress,
            )
            card = card.model_copy(update={"roles": (*card.roles, *extra_roles)})
    write_bundle(out, card, weights)
    typer.echo(f"{card.name}: {card.trained_on}")
    typer.echo(f"Next: `rhonode evaluate density` on other materials, then `rhonode model add {out}`.")


@evaluate.command("density")
def evaluate_model(
    scans: Annotated[list[Path], typer.Argument(metavar="SCAN_DIR...", help=_SCANS_HELP)],
    model: Annotated[
        list[str] | None,
        typer.Option(help="A model's name or folder; repeat for several. Default: tissue-mr-de."),
    ] = None,
    calibration: CalibrationOption = None,
    out: Annotated[
        Path | None, typer.Option(file_okay=False, help="An empty folder for box plots and line profiles.")
    ] = None,
    as_json: AsJson = False,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Score density models and Eq. 8 on phantoms, for seen and unseen materials apart."""
    from models.density.evaluation import evaluate_models
    from models.density.figures import draw_evaluation
    from node.commissioning.models import default_model
    from node.home import Home
    from node.out_folder import empty_out_folder

    pictures_folder = empty_out_folder(out) if out else None
    site = Home(home)
    bundles = [named_model(site, each) for each in model] if model else [default_model(site, Product.DENSITY)]
    for bundle in bundles:
        bundle.card.require_product(Product.DENSITY)
    roles = {role for bundle in bundles for role in bundle.card.roles}
    with progress_bar() as progress:
        evaluation = evaluate_models(bundles, _cases(site, scans, roles, calibration, progress))
        pictures = draw_evaluation(evaluation, pictures_folder) if pictures_folder else []
    if as_json:
        print_json(evaluation.as_record())
        return
    for group, scores in evaluation.groups.items():
        _print_scores(group, scores)
    for picture in pictures:
        typer.echo(f"Picture: {picture}")


def _check_training(out: Path, name: str, variant: Variant, *, with_scans: bool, with_share: bool) -> None:
    from conversion.names import require_name
    from node.out_folder import empty_out_folder

    require_name(name, "model")
    if variant.from_simulation and with_scans:
        raise InputError(f"{variant} learns from simulation alone. Give your scans to `rhonode calibrate`.")
    if not variant.from_simulation and not with_scans:
        raise InputError(f"{variant} learns from phantom scans. Name their folders.")
    if not variant.from_simulation and with_share:
        raise InputError(f"The paper fixes the loss of {variant}. Leave out --physics-share.")
    empty_out_folder(out)


def _cases(
    site: "Home", folders: Sequence[Path], roles: Collection[Role], name: str | None, progress: Progress
) -> Iterator[tuple["PhantomCase", "DualEnergyCalibration"]]:
    from models.density.phantom_case import PhantomCase
    from node.commissioning.calibrations import calibration_for, find_dual_energy

    for number, folder in enumerate(folders):
        progress("reading phantoms", number / len(folders))
        case = PhantomCase.load(folder, roles, site.patterns)
        pair = case.scan.low_info, case.scan.high_info
        calibration = find_dual_energy(site, name) if name else calibration_for(site, *pair)
        if mismatch := calibration.mismatch(*pair):
            raise InputError(f"{folder}: {mismatch} Calibrate that protocol first.")
        yield case, calibration


def _print_scores(group: str, scores: "Scores") -> None:
    from models.density.scoring import summarise_scores

    rows = [
        (
            Path(first.phantom).name,
            first.insert.material.name,
            f"{first.true_g_cm3:.3f}",
            *(
                f"{score.error_percent:+.2f}" if score.is_tissue else f"({score.densities_g_cm3.mean():.3f})"
                for score in (first, *others)
            ),
        )
        for first, *others in zip(*scores.values(), strict=True)
    ]
    title = f"{group.capitalize()} materials: density error in % (lung and air in g/cm3)"
    print_table(("phantom", "insert", "g/cm3", *scores), rows, title=title)
    summaries = [summarise_scores(each) for each in scores.values()]
    figures = dict.fromkeys(figure for summary in reversed(summaries) for figure in summary)
    print_table(
        ("figure", *scores),
        [
            (figure, *(f"{each[figure]:.3f}" if figure in each else "" for each in summaries))
            for figure in figures
        ],
    )
