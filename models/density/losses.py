"""The losses of Chang et al. (2023). The CT number in Eq. 3 is taken in thousands of HU."""

from collections.abc import Callable

from torch import Tensor

Penalty = Callable[[Tensor], Tensor]


def mean_square(errors: Tensor) -> Tensor:
    return errors.square().mean()


def density_loss(density: Tensor, measured_density: Tensor, penalty: Penalty = mean_square) -> Tensor:
    """Eq. 2."""
    return penalty(density - measured_density)


def physics_loss(
    density: Tensor, attenuation_per_density: Tensor, monoenergetic: Tensor, penalty: Penalty = mean_square
) -> Tensor:
    """Eq. 3: the 80 keV image that Eq. 4 and 6 make of the predicted density, against the measured one."""
    return penalty(density * attenuation_per_density - monoenergetic)


def total_loss(of_density: Tensor, of_physics: Tensor, delta: float) -> Tensor:
    """Eq. 1."""
    return (1 - delta) * of_density + delta * of_physics
