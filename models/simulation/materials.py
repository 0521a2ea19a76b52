"""What each simulated tissue is made of."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from conversion.physics import tissues as reference
from conversion.physics.material import AIR, WATER, Material
from models.simulation.tissue_map import GRADES, Tissue

Palette = Sequence[tuple[Material, Material]]
"""The lightest and the heaviest form of each tissue of a map."""


def _mixed(main: Material, other: Material, share: float) -> Material:
    return Material.mixture(main.name, [(main, 1 - share), (other, share)])


def _iodinated_blood(iodine_mg_ml: float) -> Material:
    blood = reference.BLOOD
    percent = iodine_mg_ml / 10 / blood.density_g_cm3
    return Material(
        name="iodinated blood",
        density_g_cm3=blood.density_g_cm3 + iodine_mg_ml / 1000,
        composition=blood.composition | {"I": percent},
    )


_FORMS = {
    Tissue.AIR: (AIR, AIR),
    Tissue.GAS: (AIR, AIR),
    Tissue.FAT: (reference.FATTY_TISSUES[0], reference.FATTY_TISSUES[2]),
    Tissue.MUSCLE: (_mixed(reference.MUSCLE, reference.ADIPOSE, 0.16), reference.MUSCLE),
    Tissue.SKIN: (reference.SKIN, reference.SKIN),
    Tissue.GLAND: (_mixed(reference.LIVER, WATER, 0.5), _mixed(reference.LIVER, WATER, 0.2)),
    Tissue.BLOOD: (reference.BLOOD, reference.BLOOD),
    Tissue.URINE: (_mixed(reference.URINE, WATER, 0.5), _mixed(reference.URINE, WATER, 0.4)),
    Tissue.FAECES: (_mixed(WATER, reference.ADIPOSE, 0.2), reference.MUSCLE),
    Tissue.CARTILAGE: (reference.CARTILAGE, reference.CARTILAGE),
    Tissue.MARROW: (
        _mixed(reference.YELLOW_MARROW, reference.CORTICAL_BONE, 0.05),
        _mixed(reference.RED_MARROW, reference.CORTICAL_BONE, 0.22),
    ),
    Tissue.CORTEX: (_mixed(reference.CORTICAL_BONE, reference.RED_MARROW, 0.45), reference.CORTICAL_BONE),
    Tissue.COUCH_SHELL: (_mixed(reference.CARBON_FIBRE, reference.FOAM, 0.3),) * 2,
    Tissue.COUCH_FOAM: (reference.FOAM, reference.FOAM),
    Tissue.TITANIUM: (reference.TITANIUM, reference.TITANIUM),
    Tissue.IODINE: (_iodinated_blood(7), _iodinated_blood(9)),
}
BODY_PALETTE: Palette = [_FORMS[tissue] for tissue in Tissue]


def graded(ends: ArrayLike) -> NDArray[np.float32]:
    """(tissues, GRADES, ...) values between each tissue's (lightest, heaviest) pair."""
    lightest, heaviest = np.moveaxis(np.asarray(ends), 1, 0)
    return np.linspace(lightest, heaviest, GRADES, axis=1, dtype=np.float32)


def tabulate(palette: Palette, measure: Callable[[Material], ArrayLike]) -> NDArray[np.float32]:
    """A property that is linear in shares of volume, for every tissue and grade."""
    return graded(np.array([[measure(material) for material in forms] for forms in palette]))
