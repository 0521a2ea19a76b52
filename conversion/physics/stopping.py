"""The Bethe formula for protons, without shell or density corrections."""

from math import log

PROTON_MASS_MEV = 938.272
ELECTRON_MASS_EV = 510_998.95
SPR_ENERGY_MEV = 150.0


def stopping_number(excitation_ev: float, energy_mev: float = SPR_ENERGY_MEV) -> float:
    """The bracket of the Bethe formula: stopping power per electron, up to a factor of speed alone."""
    beta_squared = 1 - (PROTON_MASS_MEV / (PROTON_MASS_MEV + energy_mev)) ** 2
    return log(2 * ELECTRON_MASS_EV * beta_squared / (excitation_ev * (1 - beta_squared))) - beta_squared
