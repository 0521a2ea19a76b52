"""The elements of tissues, phantoms and couches."""

from typing import NamedTuple

import numpy as np


class Element(NamedTuple):
    number: int
    mass_g_mol: float
    excitation_ev: float


# Mean excitation energies are those of ICRU Report 37 for atoms bound in a liquid or solid.
ELEMENTS = {
    "H": Element(1, 1.00794, 19.2),
    "Li": Element(3, 6.94, 45.2),
    "Be": Element(4, 9.0122, 71.98),
    "B": Element(5, 10.81, 85.88),
    "C": Element(6, 12.0107, 81.0),
    "N": Element(7, 14.0067, 82.0),
    "O": Element(8, 15.9994, 106.0),
    "F": Element(9, 18.998, 112.0),
    "Na": Element(11, 22.99, 168.37),
    "Mg": Element(12, 24.305, 176.28),
    "Al": Element(13, 26.982, 187.58),
    "Si": Element(14, 28.085, 195.49),
    "P": Element(15, 30.974, 195.49),
    "S": Element(16, 32.06, 203.4),
    "Cl": Element(17, 35.45, 180.0),
    "Ar": Element(18, 39.948, 188.0),
    "K": Element(19, 39.098, 214.7),
    "Ca": Element(20, 40.078, 215.83),
    "Ti": Element(22, 47.867, 263.29),
    "Fe": Element(26, 55.845, 323.18),
    "Zn": Element(30, 65.38, 372.9),
    "I": Element(53, 126.9, 554.83),
    "Ba": Element(56, 137.33, 554.83),
}

ATOMIC_NUMBERS = np.array([element.number for element in ELEMENTS.values()], dtype=float)
ELECTRONS_MOL_G = ATOMIC_NUMBERS / [element.mass_g_mol for element in ELEMENTS.values()]
EXCITATIONS_EV = np.array([element.excitation_ev for element in ELEMENTS.values()])
