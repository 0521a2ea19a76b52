"""The console in Chromium: a full-size case of made-up voxels."""

import numpy as np

from conversion.dicom.pixels import load_volume
from conversion.grid import Grid
from conversion.registration.transform import Displacement, Registration
from conversion.terms import Quantity, Role
from node.console.process import Console
from node.console.roles import UserRole
from node.console.users import add_user
from tests.benchmarks.measure import Row, timed
from tests.dicom_files import make_series, stacks_of
from tests.interop.browser import await_plane, browser_page, log_in
from tests.node.clinic import PHYSICIST, Clinic, scan
from tests.node.console.results import hold_result, write_result
from tests.node.console.visitors import PASSWORD

CT_SHAPE, MR_SHAPE = (470, 512, 512), (94, 320, 320)

# From the key press to the frame after the one in which the new plane is drawn.
# It jumps ten slices, because a neighbour would have been fetched ahead.
SECONDS_TO_NEXT_SLICE = """(pane) => new Promise((resolve) => {
  const [before, start] = [pane.dataset.shown, performance.now()];
  const observer = new MutationObserver(() => {
    if (pane.dataset.shown === before) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve((performance.now() - start) / 1000)));
  });
  observer.observe(pane, { attributes: true });
  pane.querySelector("canvas").dispatchEvent(new KeyboardEvent("keydown", { key: "PageUp" }));
})"""


def write_full_size_result(folder, scratch):
    random, stacks = np.random.default_rng(0), {}
    for role, shape, (pixel_mm, slice_mm) in (
        (Role.CT, CT_SHAPE, (1, 0.6)),
        (Role.MR_T1, MR_SHAPE, (1.6, 3)),
    ):
        series = make_series(
            role,
            voxels=random.integers(0, 200, shape, np.int16),
            positions_mm=np.outer(np.arange(shape[0]), (0, 0, slice_mm)),
            PixelSpacing=[pixel_mm, pixel_mm],
            SliceThickness=slice_mm,
        )
        (stacks[role],) = stacks_of(series, scratch / role)
    lattice = Grid((40, 70, 70), (8, 8, 8), (-16, -16, -16))
    bending = Displacement(random.normal(0, 1, (*lattice.shape, 3)).astype(np.float32), lattice)
    maps = {Quantity.DENSITY: load_volume(stacks[Role.CT])}
    write_result(folder, maps, stacks, {(Role.MR_T1,): Registration(np.eye(4), bending)})


def slice_row(page, work):
    medians = {
        orientation: np.median(
            [
                page.locator(f"[data-orientation={orientation}]").evaluate(SECONDS_TO_NEXT_SLICE)
                for _ in range(9)
            ]
        )
        for orientation in ("axial", "coronal", "sagittal")
    }
    note = ", ".join(f"{orientation} {1000 * seconds:.0f} ms" for orientation, seconds in medians.items())
    return Row(f"Console: a new slice of 512 x 512 x 470, {work}", float(max(medians.values())), note=note)


def rows(data, scratch):
    with Clinic(scratch / "home", {"matching.quiet_s": 0}) as clinic:
        clinic.destination("tps")
        clinic.rule()
        clinic.store(scan("mr_t1"))
        write_full_size_result(hold_result(clinic.home), scratch)
        add_user(clinic.home, "viewer", UserRole.VIEWER, PASSWORD, PHYSICIST)
        with Console(clinic.home, 0) as console, browser_page(console.url) as page:
            log_in(page, "viewer")
            page.goto("/cases/1")
            await_plane(page, "sagittal", "256 density")
            yield slice_row(page, "density")

            def open_inputs():
                page.get_by_role("button", name="CT", exact=True).click()
                page.get_by_label("Overlay", exact=True).select_option("mr_t1")
                await_plane(page, "sagittal", "346 ct mr_t1")

            yield Row("Console: first look at that case's CT and MR", timed(open_inputs)[0])
            yield slice_row(page, "deformed MR over CT")
