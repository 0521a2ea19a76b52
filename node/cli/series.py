"""`rhonode series`."""

from typing import Annotated

import typer

from conversion.errors import InputError
from conversion.terms import Role
from node.cli.options import DEFAULT_HOME, HomeFolder, Limit, OptionalBy, Reason, open_home, signed
from node.cli.printing import print_records
from node.cli.terminal import AsJson

app = typer.Typer(no_args_is_help=True, help="The stored series and their roles.")


@app.command("list")
def list_series(
    patient: Annotated[str | None, typer.Option(metavar="ID")] = None,
    limit: Limit = None,
    as_json: AsJson = False,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """List the volumes of the stored series, newest first."""
    from node.cases.series import list_series

    print_records("series", list_series(open_home(home), patient_id=patient, limit=limit), as_json=as_json)


@app.command("set-role")
def set_role(
    series: Annotated[
        str, typer.Argument(metavar="UID", help="A series UID, or a number from `series list`.")
    ],
    role: Annotated[str, typer.Argument(help=f"One of {', '.join(Role)}, or none.")],
    by: OptionalBy = None,
    reason: Reason = "",
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Overrule the role that the patterns gave a volume, and match its patient again."""
    from node.cases.series import set_role

    roles: dict[str, Role | None] = {**{one.value: one for one in Role}, "none": None, "null": None}
    if role.lower() not in roles:
        raise InputError(f"{role!r} is not a role. Give one of {', '.join(Role)}, or none.")
    set_role(open_home(home), series, roles[role.lower()], signed(by, reason))
    typer.echo(f"The role of {series} is now {role.lower()}.")
