"""Registration beside elastix on an MR simulated from the pelvis CT, and the same at full size."""

import re
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from conversion.images import read_image
from conversion.registration.align import register
from conversion.registration.warp import warp
from conversion.volume import Volume
from tests.benchmarks.measure import Row, rhonode, run, timed
from tests.conversion.registration.simulated_mr import simulate_mr
from tests.programs import program


def rows(data, scratch):
    ct = read_image(data / "pelvis-ct")
    mr = simulate_mr(ct, seed=10)
    yield beside_elastix(ct, mr, data.parent / "elastix", scratch)
    command = ("register", data / "pelvis-ct", scratch / "mr.mha", "--out", scratch / "registered")
    yield rhonode(scratch / "home", *command).row("`rhonode register` on that pair, with its files written")

    picks = np.linspace(0, ct.grid.shape[0] - 1, 470)
    spacing_mm = (*ct.grid.spacing_mm[:2], picks[1] * ct.grid.spacing_mm[2])
    full = Volume(
        ct.voxels[picks.round().astype(int)], replace(ct.grid, shape=(470, 512, 512), spacing_mm=spacing_mm)
    )
    volumes = [
        simulate_mr(ct, seed=10, contrast=name, length_mm=480).volume
        for name in ("t1", "t2", "fat-suppressed")
    ]
    seconds, registration = timed(lambda: register(full, volumes, same_frame=False))
    yield Row("Register 3 MR volumes to 512 x 512 x 470", seconds)
    seconds, _ = timed(
        lambda: [
            warp(volumes, registration, full.grid.slab(run)).covered.any() for run in full.grid.slabs(16)
        ]
    )
    yield Row("Warp them onto every voxel of it", seconds)


def beside_elastix(ct, mr, settings, scratch):
    """Both read the same uncompressed files, and neither writes an image."""
    fixed, moving = scratch / "ct.mha", scratch / "mr.mha"
    sitk.WriteImage(ct.to_sitk(), fixed)
    sitk.WriteImage(mr.volume.to_sitk(), moving)
    seconds, registration = timed(
        lambda: register(read_image(fixed), [read_image(moving)], same_frame=False), repeats=3
    )
    stages = ["-p", settings / "rigid.txt", "-p", settings / "bspline.txt"]
    peer_seconds, _ = timed(
        lambda: run(program("elastix"), "-f", fixed, "-m", moving, *stages, "-out", scratch)
    )

    points = scratch / "points.txt"
    np.savetxt(points, mr.ct_points_mm, header=f"point\n{len(mr.ct_points_mm)}", comments="")
    run(program("transformix"), "-def", points, "-tp", scratch / "TransformParameters.1.txt", "-out", scratch)
    found = re.findall(r"OutputPoint = \[(.*?)\]", (scratch / "outputpoints.txt").read_text())
    ours, theirs = (
        f"{errors.mean():.2f} and {np.percentile(errors, 95):.2f} mm"
        for errors in map(mr.errors_mm, (registration.moving_points_mm(mr.ct_points_mm), np.loadtxt(found)))
    )
    note = f"mean and 95th percentile error {ours}; elastix {theirs}"
    return Row("Register simulated MR to the pelvis CT", seconds, "elastix", peer_seconds, 10, note)
