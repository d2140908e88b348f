"""The three variogram shapes, as correlations that compile to vector instructions."""

import math

from numba import njit

from gengdi.core.arrays import Floats

SPHERICAL, EXPONENTIAL, GAUSSIAN = range(3)
TAYLOR = tuple(1 / math.factorial(power) for power in range(11, -1, -1))


@njit(cache=True, nogil=True, fastmath={"contract"}, inline="always")
def decay(x: float) -> float:
    """exp(-x) for x >= 0, to 1e-13. The C library's exp would take one number at a time."""
    small, value = min(x, 64.0) / -128, 0.0
    for coefficient in TAYLOR:
        value = value * small + coefficient
    for _ in range(7):
        value *= value
    return value


@njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy")
def correlate(shape: int, squares: Floats, count: int) -> None:
    """Turns the first squared distances, in ranges, into correlations."""
    if shape == SPHERICAL:
        for i in range(count):
            square = min(squares[i], 1.0)
            squares[i] = 1 - math.sqrt(square) * (1.5 - 0.5 * square)
    elif shape == EXPONENTIAL:
        for i in range(count):
            squares[i] = decay(math.sqrt(squares[i]))
    else:
        for i in range(count):
            squares[i] = decay(squares[i])


def correlations(shape: int, squares: Floats) -> Floats:
    flat = squares.flatten()
    correlate(shape, flat, len(flat))
    return flat.reshape(squares.shape)
