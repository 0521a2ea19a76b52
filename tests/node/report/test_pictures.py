import numpy as np
import pytest
from matplotlib.backend_bases import MouseEvent
from matplotlib.figure import Figure

from conversion.grid import AXIAL, Grid
from conversion.volume import Volume
from node.report.pictures import _central_planes, _show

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
    positions_mm = grid.points_mm(np.moveaxis(np.indices(grid.shape)[::-1], 0, -1)) - grid.centre_mm
    plane = _central_planes(Volume(positions_mm[..., axis], grid))[view]
    axes = Figure().add_subplot()
    image = _show(axes, plane, -20, 20, "gray")
    pointer = MouseEvent("motion_notify_event", axes.figure.canvas, *axes.transAxes.transform(place))
    assert image.get_cursor_data(pointer) > 5
