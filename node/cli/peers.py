"""`rhonode source` and `rhonode destination`."""

from typing import Annotated

import typer

from conversion.terms import ExportFormat
from node.cli.options import DEFAULT_HOME, HomeFolder, open_home, signed
from node.cli.printing import print_records
from node.cli.terminal import AsJson
from node.terms import DestinationKind

source = typer.Typer(no_args_is_help=True, help="The senders that may connect.")
destination = typer.Typer(no_args_is_help=True, help="The planning systems and archives that results go to.")

Format = Annotated[ExportFormat | None, typer.Option(help="Default: classic for a TPS, enhanced for a PACS.")]
Tls = Annotated[bool | None, typer.Option(help="Connect by TLS, and check its certificate.")]
Commit = Annotated[bool | None, typer.Option(help="Count a result as delivered only on storage commitment.")]
Url = Annotated[str | None, typer.Option(help="The base address of a DICOMweb server, for STOW-RS.")]
User = Annotated[str | None, typer.Option(help="The DICOMweb login. Without one, the secret is a token.")]
SecretFile = Annotated[str | None, typer.Option(metavar="FILE", help="Holds the password or bearer token.")]
Folder = Annotated[
    str | None, typer.Option(metavar="DIR", help="Each delivery becomes a folder in this one.")
]


@source.command("add")
def add_source(
    ae_title: str,
    host: Annotated[str, typer.Option(help="Its IP address or host name.")],
    commit_port: Annotated[
        int | None, typer.Option(help="Where it takes commitment reports. Default: on its own association.")
    ] = None,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Let a sender in."""
    from node.site import sources

    sources.add_source(open_home(home), ae_title, host, signed(), commit_port=commit_port)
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
    context: typer.Context,
    name: str,
    kind: Annotated[DestinationKind, typer.Option(help="A TPS gets only approved or released results.")],
    ae_title: str | None = None,
    host: str | None = None,
    port: int | None = None,
    tls: Tls = None,
    commit: Commit = None,
    url: Url = None,
    user: User = None,
    secret_file: SecretFile = None,
    folder: Folder = None,
    format: Format = None,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Register a destination: with --ae-title, --host and --port, or with --url, or with --folder."""
    from node.site import destinations

    destinations.add_destination(
        open_home(home), name, _endpoint(context), signed(), kind=kind, format=format
    )
    typer.echo(f"Added the destination {name}. Try it with `rhonode destination echo`.")
    if commit:
        typer.echo("For its commitment reports to get in, also register it with `rhonode source add`.")


@destination.command("edit")
def edit_destination(
    context: typer.Context,
    name: str,
    ae_title: str | None = None,
    host: str | None = None,
    port: int | None = None,
    tls: Tls = None,
    commit: Commit = None,
    url: Url = None,
    user: User = None,
    secret_file: SecretFile = None,
    folder: Folder = None,
    format: Format = None,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Change a destination's address or format."""
    from node.site import destinations

    destinations.edit_destination(open_home(home), name, _endpoint(context), signed(), format=format)
    typer.echo(f"Changed the destination {name}.")


def _endpoint(context: typer.Context) -> dict[str, object]:
    """The options are named as the fields of an endpoint are."""
    others = ("name", "kind", "format", "home")
    return {key: value for key, value in context.params.items() if key not in others and value is not None}


@destination.command("list")
def list_destinations(as_json: AsJson = False, home: HomeFolder = DEFAULT_HOME) -> None:
    """List the destinations, with the number of deliveries queued for each."""
    from node.site import destinations

    columns = ("name", "kind", "format", "protocol", "address", "queued")
    records = destinations.list_destinations(open_home(home))
    print_records("destinations", records, as_json=as_json, columns=columns)


@destination.command("remove")
def remove_destination(name: str, home: HomeFolder = DEFAULT_HOME) -> None:
    """Remove a destination that no rule uses. Its queued deliveries fail."""
    from node.site import destinations

    destinations.remove_destination(open_home(home), name, signed())
    typer.echo(f"Removed the destination {name}.")


@destination.command("echo")
def echo_destination(name: str, home: HomeFolder = DEFAULT_HOME) -> None:
    """Try a destination: by C-ECHO, by a DICOMweb search, or by writing to its folder."""
    from node.send.echo import echo_destination

    echo_destination(open_home(home), name)
    typer.echo(f"{name} answers.")
