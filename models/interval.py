"""The interval that every model's uncertainty stands for."""

from torch import Tensor

COVERAGE, COVERAGE_SIGMAS = 0.95, 1.96


def pinball_loss(beyond: Tensor) -> Tensor:
    """Takes how far each error passes its bound. It is least when 95% do not, whatever their shape."""
    return (COVERAGE * beyond).maximum((COVERAGE - 1) * beyond)
