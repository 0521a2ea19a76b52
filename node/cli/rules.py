"""`rhonode rule`."""

from pathlib import Path
from typing import Annotated

import typer

from conversion.errors import InputError
from conversion.terms import Product
from node.cli.options import DEFAULT_HOME, HomeFolder, open_home, signed
from node.cli.printing import SERIES_COLUMNS, print_record, print_records, write_text
from node.cli.terminal import AsJson, print_json

app = typer.Typer(no_args_is_help=True, help="The rules that turn arriving series into cases.")


def _patterns(text: str) -> object:
    return typer.Option(metavar="PATTERN", help=f"{text} Wildcards * and ?; repeat for alternatives.")


_SEND_TO = typer.Option(metavar="DEST", help="A destination's name. Repeat for several.")
Model = Annotated[str | None, typer.Option(help="Its card names the roles required. Default: the product's.")]
WithCt = Annotated[
    bool | None, typer.Option(help="Make an sCT wait for the patient's CT, and compare with it.")
]
ScannerMaps = Annotated[
    bool | None, typer.Option(help="Wait for syngo.via's electron density and 80 keV series, and use them.")
]
Calibration = Annotated[str | None, typer.Option(help="An HU curve, or a dual-energy calibration.")]
Priority = Annotated[int | None, typer.Option(help="Higher goes first. Default: 0.")]
Sender = Annotated[list[str] | None, _patterns("The sender's AE title.")]
Scanner = Annotated[list[str] | None, _patterns("The manufacturer, model, station or serial number.")]
BodyPart = Annotated[list[str] | None, _patterns("The body part examined.")]
Description = Annotated[list[str] | None, _patterns("The description of a density's CT or an sCT's MR.")]
PartnerDescription = Annotated[list[str] | None, _patterns("The description of the series joined to it.")]
WindowDays = Annotated[float | None, typer.Option(help="The longest time between MR and CT. Default: 30.")]
MinExtentMm = Annotated[float | None, typer.Option(help="Shorter volumes hold the case. Default: 30.")]
WaitHours = Annotated[float | None, typer.Option(help="How long to wait for missing series. Default: 72.")]
FallbackModel = Annotated[str | None, typer.Option(help="The model to use after that wait. Default: hold.")]
FetchFrom = Annotated[
    str | None, typer.Option(metavar="DEST", help="The PACS to fetch a missing MR or CT from.")
]


@app.command()
def add(
    context: typer.Context,
    name: str,
    product: Annotated[Product, typer.Option()],
    send_to: Annotated[list[str], _SEND_TO],
    model: Model = None,
    with_ct: WithCt = None,
    scanner_maps: ScannerMaps = None,
    calibration: Calibration = None,
    priority: Priority = None,
    sender: Sender = None,
    scanner: Scanner = None,
    body_part: BodyPart = None,
    description: Description = None,
    partner_description: PartnerDescription = None,
    window_days: WindowDays = None,
    min_extent_mm: MinExtentMm = None,
    wait_hours: WaitHours = None,
    fallback_model: FallbackModel = None,
    fetch_from: FetchFrom = None,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Add a rule. It also applies to what arrived in the last 24 hours."""
    from node.site.rules import add_rule

    rule = add_rule(open_home(home), _given_fields(context), signed())
    typer.echo(f"Added the rule {name}, with the model {rule.model}.")


@app.command()
def edit(
    context: typer.Context,
    name: str,
    send_to: Annotated[list[str] | None, _SEND_TO] = None,
    model: Model = None,
    with_ct: WithCt = None,
    scanner_maps: ScannerMaps = None,
    calibration: Calibration = None,
    priority: Priority = None,
    sender: Sender = None,
    scanner: Scanner = None,
    body_part: BodyPart = None,
    description: Description = None,
    partner_description: PartnerDescription = None,
    window_days: WindowDays = None,
    min_extent_mm: MinExtentMm = None,
    wait_hours: WaitHours = None,
    fallback_model: FallbackModel = None,
    fetch_from: FetchFrom = None,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Replace the options given. An empty value clears one."""
    from node.site.rules import edit_rule

    changes = _given_fields(context)
    if changes.keys() == {"name"}:
        raise InputError(
            "No option was given, so there is nothing to change. See `rhonode rule edit --help`."
        )
    edit_rule(open_home(home), name, changes, signed())
    typer.echo(f"Changed the rule {name}.")


def _given_fields(context: typer.Context) -> dict[str, object]:
    """The options are named as the fields of a rule are."""
    return {
        key: [item for item in value if item] if isinstance(value, list | tuple) else value
        for key, value in context.params.items()
        if key != "home" and value not in (None, (), [])
    }


@app.command("list")
def list_rules(as_json: AsJson = False, home: HomeFolder = DEFAULT_HOME) -> None:
    """List the rules. `rule export` and --json give all their options."""
    from node.site.rules import list_rules

    columns = ("name", "enabled", "product", "model", "with_ct", "send_to", "priority")
    print_records("rules", list_rules(open_home(home)), as_json=as_json, columns=columns)


@app.command()
def disable(name: str, home: HomeFolder = DEFAULT_HOME) -> None:
    """Stop a rule from opening cases and from starting those that wait."""
    from node.site.rules import edit_rule

    edit_rule(open_home(home), name, {"enabled": False}, signed())
    typer.echo(f"Disabled the rule {name}.")


@app.command()
def enable(name: str, home: HomeFolder = DEFAULT_HOME) -> None:
    """Undo `rule disable`."""
    from node.site.rules import edit_rule

    edit_rule(open_home(home), name, {"enabled": True}, signed())
    typer.echo(f"Enabled the rule {name}.")


@app.command()
def remove(name: str, home: HomeFolder = DEFAULT_HOME) -> None:
    """Remove a rule. Its cases stay."""
    from node.site.rules import remove_rule

    remove_rule(open_home(home), name, signed())
    typer.echo(f"Removed the rule {name}.")


@app.command("test")
def try_rule(
    name: str,
    paths: Annotated[
        list[Path] | None, typer.Argument(help="DICOM files or folders. Default: stored series.")
    ] = None,
    patient: Annotated[
        str | None, typer.Option(metavar="ID", help="Default: the 20 latest patients.")
    ] = None,
    sender: Annotated[str, typer.Option(metavar="AE_TITLE", help="Who would send the files.")] = "",
    as_json: AsJson = False,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Show what a rule would match and why, without changing anything."""
    from node.matching.trial import try_rule

    outcomes = try_rule(open_home(home), name, patient_id=patient, paths=paths or (), sender=sender)
    if as_json:
        print_json({"matches": outcomes})
        return
    for outcome in outcomes:
        print_record({key: outcome[key] for key in ("patient_id", "state", "reason")}, as_json=False)
        print_records("series", outcome["series"], as_json=False, columns=SERIES_COLUMNS)
    if not outcomes:
        typer.echo("There are no series to try it on.")


@app.command("export")
def export_rules(
    file: Annotated[Path | None, typer.Argument(help="A new file. Default: standard output.")] = None,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Write all rules as TOML."""
    from node.site.rules import export_rules

    write_text(export_rules(open_home(home)), file)


@app.command("import")
def import_rules(
    file: Path,
    replace: Annotated[bool, typer.Option("--replace", help="Replace rules of the same names.")] = False,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Add the rules of a TOML file: all of them, or none if one is at fault."""
    from node.site.rules import import_rules

    rules = import_rules(open_home(home), file, signed(), replace=replace)
    typer.echo(f"Imported: {', '.join(rule.name for rule in rules) or 'no rules'}.")
