"""`rhonode inspect`: what rhonode makes of a folder."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from conversion.errors import InputError
from node.cli.options import DEFAULT_HOME, HomeFolder
from node.cli.terminal import AsJson, print_json, print_table

if TYPE_CHECKING:
    from conversion.dicom.stack import Stack

app = typer.Typer()


def _print_patterns(wanted: bool) -> None:
    if wanted:
        from conversion.dicom.patterns import DEFAULT_PATTERNS_FILE

        typer.echo(DEFAULT_PATTERNS_FILE.read_text(encoding="utf-8"), nl=False)
        raise typer.Exit


@app.command()
def inspect(
    paths: Annotated[list[Path], typer.Argument(help="DICOM files, or folders to search.")],
    as_json: AsJson = False,
    home: HomeFolder = DEFAULT_HOME,
    print_patterns: Annotated[
        bool,
        typer.Option(
            "--print-patterns",
            callback=_print_patterns,
            is_eager=True,
            help="Print the shipped role patterns, to edit as patterns.toml in the home folder.",
        ),
    ] = False,
) -> None:
    """List the volumes in DICOM files, with their roles and problems."""
    from conversion.dicom.folders import find_stacks
    from conversion.dicom.patterns import site_patterns

    stacks = find_stacks(paths, site_patterns(home))
    if not stacks:
        raise InputError(f"No CT or MR images are in {', '.join(map(str, paths))}. Check the path.")
    if as_json:
        print_json({"volumes": [_record(stack, stacks) for stack in stacks]})
        return
    print_table(
        ["patient", "series", "description", "shape", "role", "usable"],
        [
            (
                stack.info.patient.id,
                f"{stack.info.modality} {stack.info.number or ''}",
                stack.info.description,
                " x ".join(map(str, stack.shape)),
                stack.role or "none",
                "yes" if stack.usable else "no",
            )
            for stack in stacks
        ],
    )
    for stack in stacks:
        typer.echo(f"{stack.label} in {stack.slices[0].path.parent}")
        for line in (
            f"Role {stack.role or 'none'}: {stack.role_reason}.",
            *stack.problems,
            *_notes(stack, stacks),
        ):
            typer.echo(f"  {line}")


def _record(stack: "Stack", stacks: "list[Stack]") -> dict[str, object]:
    return {
        "role": stack.role,
        "shape": stack.shape,
        "usable": stack.usable,
        "problems": stack.problems,
        "role_reason": stack.role_reason,
        "notes": _notes(stack, stacks),
        "spacing_mm": [round(step_mm, 4) for step_mm in stack.grid.spacing_mm[::-1]],
        "folder": stack.slices[0].path.parent,
        "key": stack.key,
        "series": stack.info.model_dump(mode="json"),
    }


def _notes(stack: "Stack", stacks: "list[Stack]") -> list[str]:
    """What does not stop a volume from being used, but is worth knowing."""
    info, notes = stack.info, []
    if stack.resampling and stack.usable:
        shape = " x ".join(map(str, stack.grid.shape))
        notes.append(f"It is {stack.resampling.reason}, and will be resampled to {shape}.")
    if info.distortion_corrected is False:
        notes.append("It is not corrected for gradient distortion.")
    elif info.distortion_corrected_in_3d is False:
        notes.append("Gradient distortion is corrected only within each slice.")
    if not stack.role:
        return notes
    rivals = [other for other in stacks if other.role == stack.role and other.info.patient == info.patient]
    if len(rivals) > 1:
        notes.append(f"The role is ambiguous: {len(rivals)} volumes of this patient have it. Choose one.")
    if not (info.patient.id and info.frame_uid):
        notes.append("It lacks a patient ID or a frame of reference, so the node will not match it.")
    return notes
