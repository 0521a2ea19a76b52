"""A small picture of a stored volume, by which to tell repeat scans apart."""

from io import BytesIO

import numpy as np
from PIL import Image

from conversion.dicom.pixels import load_volume
from conversion.windows import brightest
from node.cases.series import find_volumes
from node.console.viewer.layers import CT_WINDOWS
from node.console.viewer.pixels import loading
from node.console.viewer.planes import cut, plane_grid, upright
from node.console.viewer.terms import Orientation
from node.home import Home
from node.matching.volumes import whole_stack

_SIDE_PIXELS = 240


def preview_png(home: Home, number: int) -> bytes:
    """The middle axial plane beside the middle coronal one."""
    with home.reading() as session:
        stack = whole_stack(home, find_volumes(session, str(number))[0])
    with loading:
        volume = upright(load_volume(stack))
    window = (0, brightest(volume.voxels)) if stack.info.modality == "MR" else CT_WINDOWS["Soft tissue"]
    picture = Image.new("L", (2 * _SIDE_PIXELS, _SIDE_PIXELS))
    for place, orientation in enumerate((Orientation.AXIAL, Orientation.CORONAL)):
        middle = volume.grid.shape[place] // 2
        grey = np.interp(cut(volume, orientation, middle), window, (0, 255)).astype(np.uint8)
        size_mm = np.multiply(grey.shape[::-1], plane_grid(volume.grid, orientation, middle).spacing_mm[:2])
        width, height = (size_mm * _SIDE_PIXELS / size_mm.max()).clip(1).astype(int).tolist()
        corner = (place * _SIDE_PIXELS + (_SIDE_PIXELS - width) // 2, (_SIDE_PIXELS - height) // 2)
        picture.paste(Image.fromarray(grey).resize((width, height)), corner)
    picture.save(content := BytesIO(), "PNG")
    return content.getvalue()
