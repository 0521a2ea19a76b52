"""`rhonode register`."""

from pathlib import Path
from typing import Annotated

import typer

from conversion.errors import InputError
from node.cli.options import OutFolder
from node.cli.terminal import EXIT_WOULD_HOLD, AsJson, print_json, print_table, progress_bar

app = typer.Typer()

_IMAGE = "A DICOM folder or an image file."


@app.command()
def register(
    fixed: Annotated[Path, typer.Argument(help=_IMAGE)],
    moving: Annotated[Path, typer.Argument(help=_IMAGE)],
    out: OutFolder,
    as_json: AsJson = False,
) -> None:
    """Register MOVING to FIXED, rigidly and then deformably."""
    import SimpleITK as sitk

    from conversion.export.identity import QUANTITY_OF_DEVICE
    from conversion.images import image_stack, read_image
    from conversion.nifti import write_compressed_nifti
    from conversion.registration import align
    from conversion.registration.warp import warp
    from conversion.volume import Volume
    from node.disk import make_folder

    transform_path, image_path = out / "transform.h5", out / "moving.nii.gz"
    for path in (transform_path, image_path):
        if path.exists():
            raise InputError(f"{path} exists already. Give another --out folder.")
    fixed_volume, moving_volume = read_image(fixed), read_image(moving)
    # An image file names no frame of reference, so images that overlap as they lie are taken to share one.
    same_frame = align.overlap_as_placed(fixed_volume.grid, moving_volume.grid)
    with progress_bar() as progress:
        registration = align.register(fixed_volume, [moving_volume], same_frame=same_frame, progress=progress)
    outside = float(moving_volume.voxels.min())
    (warped,) = warp([moving_volume], registration, fixed_volume.grid, outside=outside).voxels
    if (stack := image_stack(moving)) and (quantity := QUANTITY_OF_DEVICE.get(stack.info.scanner.model)):
        # Without the header that explains them, our stored values would pass for HU.
        warped = quantity.physical(warped)
    try:
        make_folder(out)
        sitk.WriteTransform(registration.to_sitk(), transform_path)
        write_compressed_nifti(Volume(warped, fixed_volume.grid), image_path)
    except (OSError, RuntimeError) as error:
        raise InputError(f"{out} cannot be written to. Give another --out folder.") from error

    figures = registration.quality.model_dump()
    if as_json:
        print_json(figures | {"failure": registration.failure})
    else:
        unconstrained = ", ".join(figures.pop("unconstrained")) or "none"
        rows = [(name.replace("_", " "), f"{value:.2f}") for name, value in figures.items()]
        print_table(("figure", "value"), [*rows, ("unconstrained", unconstrained)])
        typer.echo(f"Wrote {transform_path} and {image_path}.")
    if registration.failure:
        typer.echo(f"The registration failed: {registration.failure}.", err=True)
        raise typer.Exit(EXIT_WOULD_HOLD)
