"""Random materials for training: tissues and their mixtures, tissue substitutes, lung, gas and devices."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from conversion.physics import tissues
from conversion.physics.elements import ELEMENTS
from conversion.physics.material import AIR, WATER, Material, partial_densities

Partials = NDArray[np.float64]

_DENSITY_SCATTER = 0.006
_INGREDIENTS = (WATER, tissues.PROTEIN, tissues.LIPID, tissues.HYDROXYAPATITE)
_SOFT = (*tissues.FATTY_TISSUES, *tissues.FATTY_TISSUES, *tissues.SOFT_TISSUES)
_MARROWS = (tissues.RED_MARROW, tissues.YELLOW_MARROW, tissues.MUSCLE)
_DEVICES = (tissues.CARBON_FIBRE, tissues.ACRYLIC, tissues.THERMOPLASTIC)


def random_materials(random: np.random.Generator, count: int) -> tuple[Partials, NDArray[np.bool_]]:
    """Each element's g/cm3, (count, elements), and which of the materials MR can see."""

    def pick(materials: Sequence[Material]) -> Partials:
        return partial_densities(materials)[random.integers(len(materials), size=count)]

    def blend(first: Partials, second: Partials, share: NDArray[np.float64]) -> Partials:
        return first + share[:, None] * (second - first)

    def individual(materials: Sequence[Material]) -> Partials:
        """A tabulated tissue is a mean: people's hold more or less water, protein and fat."""
        tissue = blend(pick(materials), pick(materials), random.beta(0.3, 2, count))
        return blend(tissue, pick(_INGREDIENTS[:3]), random.exponential(0.025, count))

    def substitute() -> Partials:
        volumes = random.dirichlet((0.8, 0.3, 0.35), count)
        volumes[:, 1] = volumes[:, 1].clip(max=0.35) * 0.7
        soft = volumes / volumes.sum(axis=1, keepdims=True) @ partial_densities(_INGREDIENTS[:3])
        mineral = random.uniform(0, 0.55, count) ** 2 * (random.random(count) < 0.5)
        return blend(soft, pick([tissues.HYDROXYAPATITE]), mineral)

    def spongy_bone() -> Partials:
        marrow = blend(pick(_MARROWS), pick(_MARROWS), random.random(count))
        return blend(marrow, pick([tissues.CORTICAL_BONE]), random.beta(0.8, 1.2, count))

    def aerated(materials: Sequence[Material], least: float, most: float) -> Partials:
        return pick(materials) * random.uniform(least, most, (count, 1))

    kinds: list[tuple[float, bool, Callable[[], Partials]]] = [
        (0.33, True, lambda: individual(_SOFT)),
        (0.04, True, lambda: pick([WATER])),
        (0.14, True, lambda: individual(tissues.BONES)),
        (0.03, True, lambda: individual([tissues.CORTICAL_BONE])),
        (0.14, True, spongy_bone),
        (0.13, True, substitute),
        (0.07, True, lambda: aerated([tissues.LUNG], 0.3, 3)),
        (0.06, False, lambda: pick([AIR])),
        (0.03, False, lambda: aerated(_DEVICES, 0.9, 1.1)),
        (0.015, False, lambda: aerated([tissues.FOAM], 0.3, 3)),
        # Dentine and enamel.
        (
            0.015,
            False,
            lambda: blend(pick([tissues.CORTICAL_BONE]), pick(_INGREDIENTS[3:]), random.random(count) * 0.85),
        ),
    ]
    shares, visible, makers = zip(*kinds, strict=True)
    chosen = random.choice(len(kinds), size=count, p=shares)
    partials = np.stack([make() for make in makers])[chosen, np.arange(count)]
    return partials * random.normal(1, _DENSITY_SCATTER, (count, 1)), np.array(visible)[chosen]


def ingredients(partials: Partials) -> NDArray[np.float64]:
    """The g/cm3 of water, protein, lipid and mineral that explain each material's N, Ca, C and mass."""
    nitrogen, calcium, carbon = (list(ELEMENTS).index(symbol) for symbol in ("N", "Ca", "C"))
    protein = partials[:, nitrogen] / tissues.PROTEIN.mass_fractions[nitrogen]
    mineral = partials[:, calcium] / tissues.HYDROXYAPATITE.mass_fractions[calcium]
    spare_carbon = partials[:, carbon] - protein * tissues.PROTEIN.mass_fractions[carbon]
    lipid = (spare_carbon / tissues.LIPID.mass_fractions[carbon]).clip(min=0)
    water = (partials.sum(axis=1) - protein - mineral - lipid).clip(min=0)
    return np.stack([water, protein, lipid, mineral])
