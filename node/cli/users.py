"""`rhonode user`."""

import sys
from typing import Annotated

import typer

from node.cli.options import DEFAULT_HOME, HomeFolder, open_home, signed
from node.cli.printing import print_records
from node.cli.terminal import AsJson
from node.console.roles import UserRole

app = typer.Typer(no_args_is_help=True, help="Who may log in to the console.")


@app.command()
def add(
    name: str,
    role: Annotated[
        UserRole, typer.Option(help="A viewer looks, a physicist also decides, an admin also sets up.")
    ] = UserRole.VIEWER,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Add a user. The password is asked for, or read from a pipe."""
    from node.console.users import add_user

    add_user(open_home(home), name, role, _new_password(), signed())
    typer.echo(f"Added the {role} {name.lower()}.")


@app.command("list")
def list_users(as_json: AsJson = False, home: HomeFolder = DEFAULT_HOME) -> None:
    """List the users and their roles."""
    from node.console.users import list_users

    print_records("users", list_users(open_home(home)), as_json=as_json)


@app.command()
def password(name: str, home: HomeFolder = DEFAULT_HOME) -> None:
    """Give a user a new password, which logs them out."""
    from node.console.users import set_password

    set_password(open_home(home), name, _new_password(), signed())
    typer.echo(f"Changed the password of {name}.")


@app.command("set-role")
def set_role(name: str, role: UserRole, home: HomeFolder = DEFAULT_HOME) -> None:
    """Give a user another role, from their next click on."""
    from node.console.users import set_user_role

    set_user_role(open_home(home), name, role, signed())
    typer.echo(f"The role of {name} is now {role}.")


@app.command()
def remove(name: str, home: HomeFolder = DEFAULT_HOME) -> None:
    """Remove a user, which logs them out. The audit trail keeps what they did."""
    from node.console.users import remove_user

    remove_user(open_home(home), name, signed())
    typer.echo(f"Removed the user {name}.")


def _new_password() -> str:
    """Never an option: other users can read a command line, and the shell records it."""
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.readline().rstrip("\r\n")
