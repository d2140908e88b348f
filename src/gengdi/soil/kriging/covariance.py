"""The correlation functions of the three variogram models, written for SIMD."""

import math

from gengdi.core.arrays import Floats
from gengdi.runtime.jit import njit

SPHERICAL, EXPONENTIAL, GAUSSIAN = range(3)
TAYLOR = tuple(1 / math.factorial(power) for power in range(11, -1, -1))


@njit(cache=True, nogil=True, fastmath={"contract"}, inline="always")
def exp_negative(x: float) -> float:
    """exp(-x) for x >= 0, accurate to 1e-13. The C library's exp does not vectorise."""
    small, value = min(x, 64.0) / -128, 0.0
    for coefficient in TAYLOR:
        value = value * small + coefficient
    for _ in range(7):
        value *= value
    return value


@njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy")
def correlate(model: int, squares: Floats, count: int) -> None:
    """Turns the first `count` values of (distance / range) ** 2 into correlations, in place."""
    if model == SPHERICAL:
        for i in range(count):
            square = min(squares[i], 1.0)
            squares[i] = 1 - math.sqrt(square) * (1.5 - 0.5 * square)
    elif model == EXPONENTIAL:
        for i in range(count):
            squares[i] = exp_negative(math.sqrt(squares[i]))
    else:
        for i in range(count):
            squares[i] = exp_negative(squares[i])


def correlations(model: int, squares: Floats) -> Floats:
    flat = squares.flatten()
    correlate(model, flat, len(flat))
    return flat.reshape(squares.shape)
