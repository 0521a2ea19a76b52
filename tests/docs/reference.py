"""Writes docs/reference.md from the commands and settings themselves."""

import json
import sys
from pathlib import Path

from pydantic import BaseModel
from typer.main import get_command

from node.cli.app import app
from node.settings import Settings

HEAD = """# Commands and settings

Every command takes `--help`. Those that use a node's state take `--home`, which defaults to `RHONODE_HOME`
and then to `~/.rhonode`. Every listing takes `--json`.

| Exit code | Meaning |
|---|---|
| 0 | Done |
| 1 | `doctor` found a problem, or rhonode itself failed |
| 2 | The input or the usage was refused |
| 3 | Results were written, but a check would have held them |

## Commands

| Command | Does | Options |
|---|---|---|"""


def commands(command, words):
    if not hasattr(command, "commands"):
        yield words, command
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, [*words, name])


def command_row(words, command):
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    usage = " ".join([*words, *(one.metavar or one.name.upper() for one in arguments)])
    options = [one.opts[0] for one in command.params if one not in arguments and one.name != "home"]
    summary = " ".join(command.help.split("\n\n")[0].split())
    return f"| `{usage}` | {summary} | {' '.join(f'`{option}`' for option in options)} |"


def setting_rows():
    for table, section in Settings():
        if isinstance(section, BaseModel):
            for name, field in type(section).model_fields.items():
                yield f"| `{table}.{name}` | `{json.dumps(field.default)}` | {field.description} |"


def reference():
    lines = [HEAD, *(command_row(*found) for found in commands(get_command(app), []))]
    lines += [
        "",
        "## Settings",
        "",
        "They are read from `settings.toml` in the home when the node starts.",
        "",
    ]
    return "\n".join([*lines, "| Setting | Default | Meaning |", "|---|---|---|", *setting_rows(), ""])


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(reference(), encoding="utf-8")
