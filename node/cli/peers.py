"""`rhonode source` and `rhonode destination`."""

from typing import Annotated

import typer

from conversion.terms import ExportFormat
from node.cli.administration import open_home, print_records, signed
from node.cli.options import DEFAULT_HOME, HomeFolder
from node.cli.terminal import AsJson
from node.terms import DestinationKind

source = typer.Typer(no_args_is_help=True, help="The senders that may connect.")
destination = typer.Typer(no_args_is_help=True, help="The planning systems and archives that results go to.")

Format = Annotated[ExportFormat | None, typer.Option(help="Default: classic for a TPS, enhanced for a PACS.")]


@source.command("add")
def add_source(
    ae_title: str,
    host: Annotated[str, typer.Option(help="Its IP address or host name.")],
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Let a sender in."""
    from node.site import sources

    sources.add_source(open_home(home), ae_title, host, signed())
    typer.echo(f"{ae_title} may send from {host}.")


@source.command("list")
def list_sources(as_json: AsJson = False, home: HomeFolder = DEFAULT_HOME) -> None:
    """List the registered senders."""
    from node.site import sources

    print_records("sources", sources.list_sources(open_home(home)), as_json=as_json)


@source.command("remove")
def remove_source(
    ae_title: str,
    host: Annotated[str | None, typer.Option(help="Only at this host. Default: at all of them.")] = None,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Turn a sender away from now on."""
    from node.site import sources

    sources.remove_source(open_home(home), ae_title, signed(), host=host)
    typer.echo(f"Removed the source {ae_title}.")


@destination.command("add")
def add_destination(
    name: str,
    ae_title: Annotated[str, typer.Option()],
    host: Annotated[str, typer.Option()],
    port: Annotated[int, typer.Option()],
    kind: Annotated[DestinationKind, typer.Option(help="A TPS gets only approved or released results.")],
    format: Format = None,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Register a destination that rules can send to."""
    from node.site import destinations

    endpoint = {"ae_title": ae_title, "host": host, "port": port}
    destinations.add_destination(open_home(home), name, endpoint, signed(), kind=kind, format=format)
    typer.echo(f"Added the destination {name}. Try it with `rhonode destination echo`.")


@destination.command("edit")
def edit_destination(
    name: str,
    ae_title: str | None = None,
    host: str | None = None,
    port: int | None = None,
    format: Format = None,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Change a destination's address or format."""
    from node.site import destinations

    given = {"ae_title": ae_title, "host": host, "port": port}
    changes = {key: value for key, value in given.items() if value is not None}
    destinations.edit_destination(open_home(home), name, changes, signed(), format=format)
    typer.echo(f"Changed the destination {name}.")


@destination.command("list")
def list_destinations(as_json: AsJson = False, home: HomeFolder = DEFAULT_HOME) -> None:
    """List the destinations, with the number of deliveries queued for each."""
    from node.site import destinations

    print_records("destinations", destinations.list_destinations(open_home(home)), as_json=as_json)


@destination.command("remove")
def remove_destination(name: str, home: HomeFolder = DEFAULT_HOME) -> None:
    """Remove a destination that no rule uses. Its queued deliveries fail."""
    from node.site import destinations

    destinations.remove_destination(open_home(home), name, signed())
    typer.echo(f"Removed the destination {name}.")


@destination.command("echo")
def echo_destination(name: str, home: HomeFolder = DEFAULT_HOME) -> None:
    """Ask a destination for a C-ECHO."""
    from node.send.echo import echo_destination

    echo_destination(open_home(home), name)
    typer.echo(f"{name} answers.")
