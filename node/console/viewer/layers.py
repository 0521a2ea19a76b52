"""Tells the viewer which images a result has, and how to show each."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from matplotlib import colormaps

from conversion.terms import Quantity, Role
from node.console.viewer.pixels import BRIGHT_MR, NO_DATA, shown_grid
from node.console.viewer.planes import AXES
from node.console.viewer.stored import cached_summary


@dataclass(frozen=True)
class Look:
    """`windows` are the lowest and highest physical value of each preset, the default first."""

    title: str
    unit: str
    decimals: int
    colours: str
    windows: dict[str, tuple[float, float]]


_RATIO_WINDOWS = {"Soft tissue": (0.8, 1.25), "Bone": (0.8, 2.0), "Lung": (0.0, 1.1), "Full": (0.0, 2.5)}
CT_WINDOWS: dict[str, tuple[float, float]] = {
    "Soft tissue": (-160, 240),
    "Bone": (-400, 1400),
    "Lung": (-1000, 200),
    "Brain": (0, 80),
}
_CT = Look("CT", "HU", 0, "gray", CT_WINDOWS)
_MR = Look("MR", "%", 0, "gray", {"Full": (0, 110), "Bright": (0, 60)})
_LOOKS: dict[Quantity | Role, Look] = {
    Quantity.DENSITY: Look("Density", "g/cm³", 3, "bone", _RATIO_WINDOWS),
    Quantity.SPR: Look("SPR", "", 3, "bone", _RATIO_WINDOWS),
    Quantity.DENSITY_UNCERTAINTY: Look(
        "Uncertainty", "g/cm³", 3, "magma", {"Narrow": (0, 0.05), "Wide": (0, 0.2)}
    ),
    Quantity.CT_ONLY: Look("CT only", "", 0, "gray", {"Full": (0, 1)}),
    Quantity.SCT: replace(_CT, title="Synthetic CT"),
    Quantity.SCT_UNCERTAINTY: Look("Uncertainty", "HU", 0, "magma", {"Narrow": (0, 250), "Wide": (0, 600)}),
    Role.CT: _CT,
    Role.CT_HIGH: replace(_CT, title="CT high"),
    Role.CT_LOW: replace(_CT, title="CT low"),
    Role.CT_MONOENERGETIC: replace(_CT, title="CT mono"),
    Role.MR_DIXON_WATER: replace(_MR, title="MR water"),
    Role.MR_DIXON_FAT: replace(_MR, title="MR fat"),
    Role.MR_STIR: replace(_MR, title="MR STIR"),
    Role.MR_T1: replace(_MR, title="MR T1"),
    Role.MR_T2: replace(_MR, title="MR T2"),
}


def describe_layers(folder: Path) -> dict[str, object]:
    """`counts`, `spacing_mm` and the matrix follow the patient's axes: left, posterior, superior."""
    summary, grid = cached_summary(folder), shown_grid(folder)
    return {
        "counts": grid.shape[::-1],
        "spacing_mm": grid.spacing_mm,
        "patient_from_index": grid.patient_from_index.tolist(),
        "no_data": NO_DATA,
        "axes": {orientation: asdict(axes) for orientation, axes in AXES.items()},
        "layers": [_layer(name) for name in _LOOKS if name in (*summary.quantities, *summary.stacks)],
    }


def _layer(name: Quantity | Role) -> dict[str, object]:
    if isinstance(name, Quantity):
        slope, intercept = name.slope, name.intercept
    else:
        slope, intercept = 100 / BRIGHT_MR if name.is_mr else 1.0, 0.0
    look = _LOOKS[name]
    palette = colormaps[look.colours](range(256), bytes=True)[:, :3].tolist()
    return asdict(look) | {"name": name, "slope": slope, "intercept": intercept, "palette": palette}
