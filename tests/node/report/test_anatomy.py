from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.backend_bases import MouseEvent
from matplotlib.figure import Figure

from conversion.grid import AXIAL, Grid
from conversion.terms import Product, Quantity, Role
from conversion.volume import Volume
from node.report.anatomy import _central_planes, _show, draw_anatomy

DIRECTIONS = {
    "supine": AXIAL,
    "feet first": (-1, 0, 0, 0, 1, 0, 0, 0, -1),
    "prone": (-1, 0, 0, 0, -1, 0, 0, 0, 1),
    "decubitus": (0, 1, 0, -1, 0, 0, 0, 0, 1),
}


@pytest.mark.parametrize("direction", DIRECTIONS.values(), ids=DIRECTIONS)
@pytest.mark.parametrize(
    ("view", "axis", "place"),
    [(0, 0, (0.9, 0.5)), (0, 1, (0.5, 0.1)), (1, 0, (0.9, 0.5)), (1, 2, (0.5, 0.9))],
)
def test_left_is_drawn_right_the_back_down_and_the_head_up(direction, view, axis, place):
    grid = Grid((9, 11, 13), (2, 2, 3), direction=direction)
    positions_mm = grid.voxel_centres_mm - grid.centre_mm
    volume = Volume(positions_mm[..., axis], grid)
    plane = volume.cut(_central_planes(volume)[view])
    axes = Figure().add_subplot()
    image = _show(axes, plane, -20, 20, "gray")
    pointer = MouseEvent("motion_notify_event", axes.figure.canvas, *axes.transAxes.transform(place))
    assert image.get_cursor_data(pointer) > 5


def test_an_mr_is_shown_in_the_planes_of_its_sct():
    grid = Grid((5, 21, 8), (2, 2, 3))
    # The MR is brightest at the back, and its value is its row.
    mr = Volume(np.indices(grid.shape)[1], grid)
    sct = Volume(np.where(abs(mr.voxels - 6) < 4, 0, -1000), grid)
    columns = Figure().subplots(3, 2)
    summary = SimpleNamespace(product=Product.SCT, ct_role=None, grid=grid)
    draw_anatomy(columns, summary, {Role.MR_T2: mr}, {Quantity.SCT: sct, Quantity.SCT_UNCERTAINTY: sct}, {})
    assert (columns[0, 1].images[0].get_array() == 6).all()
