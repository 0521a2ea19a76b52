"""`rhonode model` and `rhonode calibration`."""

from pathlib import Path
from typing import Annotated

import typer

from node.cli.calibration import print_calibration
from node.cli.options import DEFAULT_HOME, HomeFolder, OptionalBy, Reason, open_home, signed
from node.cli.printing import print_record, print_records, write_text
from node.cli.terminal import AsJson, print_json

model = typer.Typer(no_args_is_help=True, help="The models, and their approval.")
calibration = typer.Typer(no_args_is_help=True, help="The calibrations, and their approval.")


@model.command("list")
def list_models(as_json: AsJson = False, home: HomeFolder = DEFAULT_HOME) -> None:
    """List the shipped models and the site's own."""
    from node.commissioning.models import list_models

    print_records("models", list_models(open_home(home)), as_json=as_json)


@model.command("show")
def show_model(name: str, as_json: AsJson = False, home: HomeFolder = DEFAULT_HOME) -> None:
    """Show a model's card: what it learnt from, its scope and its figures."""
    from node.commissioning.models import describe_model

    print_record(describe_model(open_home(home), name), as_json=as_json)


@model.command("add")
def add_model(folder: Path, home: HomeFolder = DEFAULT_HOME) -> None:
    """Copy in a model that `rhonode train` wrote."""
    from node.commissioning.models import add_model

    added = add_model(open_home(home), folder, signed())
    typer.echo(f"Added the model {added.card.name}.")


@model.command("approve")
def approve_model(
    name: str, by: OptionalBy = None, reason: Reason = "", home: HomeFolder = DEFAULT_HOME
) -> None:
    """Let this model's results go to a TPS unattended when they pass their checks."""
    from node.commissioning.models import approve_model

    approve_model(open_home(home), name, signed(by, reason))
    typer.echo(f"Approved the model {name}.")


@calibration.command("list")
def list_calibrations(as_json: AsJson = False, home: HomeFolder = DEFAULT_HOME) -> None:
    """List the site's calibrations and the shipped curves."""
    from node.commissioning.calibrations import list_calibrations

    print_records("calibrations", list_calibrations(open_home(home)), as_json=as_json)


@calibration.command("show")
def show_calibration(name: str, as_json: AsJson = False, home: HomeFolder = DEFAULT_HOME) -> None:
    """Show a calibration's fit and its approval."""
    from node.commissioning.calibrations import describe_calibration

    found, standing = describe_calibration(open_home(home), name)
    if as_json:
        print_json(standing | found.model_dump(mode="json"))
    else:
        print_record(standing, as_json=False)
        print_calibration(found)


@calibration.command("approve")
def approve_calibration(
    name: str, by: OptionalBy = None, reason: Reason = "", home: HomeFolder = DEFAULT_HOME
) -> None:
    """Let results of this calibration go to a TPS unattended when they pass their checks."""
    from node.commissioning.calibrations import approve_calibration

    approve_calibration(open_home(home), name, signed(by, reason))
    typer.echo(f"Approved the calibration {name}.")


@calibration.command("export")
def export_calibration(
    name: str,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new file. Default: standard output.")
    ] = None,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Write the table that a TPS needs, as CSV."""
    from conversion.calibration.summary import export_table
    from node.commissioning.calibrations import find_calibration

    write_text(export_table(find_calibration(open_home(home), name)), out)


@calibration.command("remove")
def remove_calibration(
    name: str, by: OptionalBy = None, reason: Reason = "", home: HomeFolder = DEFAULT_HOME
) -> None:
    """Take a calibration out of use. The results that used it still name it."""
    from node.commissioning.calibrations import remove_calibration

    remove_calibration(open_home(home), name, signed(by, reason))
    typer.echo(f"Removed the calibration {name}.")
