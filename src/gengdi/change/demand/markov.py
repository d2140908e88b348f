"""Transition probabilities over any span of years, from those of one period."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import fractional_matrix_power
from scipy.optimize import brentq

MIN_ACCUMULATION = 0.1


def transition_probabilities(cells: NDArray[np.int64]) -> NDArray[np.float64]:
    """Rows that add up to 1. A class that was absent at the start is taken to stay."""
    counts = cells + np.diag(cells.sum(axis=1) == 0)
    return counts / counts.sum(axis=1, keepdims=True)


def power(probabilities: NDArray[np.float64], periods: float) -> NDArray[np.float64]:
    """The matrix for any number of periods, whole or not."""
    whole, part = divmod(periods, 1)
    return np.linalg.matrix_power(probabilities, int(whole)) @ _root(probabilities, part)


def _root(probabilities: NDArray[np.float64], part: float) -> NDArray[np.float64]:
    linear = (1 - part) * np.eye(len(probabilities)) + part * probabilities
    eigenvalues = np.linalg.eigvals(probabilities)
    if part == 0 or eigenvalues.real.min() < 1e-6:
        return linear  # Classes vanish or swap within one period, so there is no real root.
    root = np.real(fractional_matrix_power(probabilities, part))
    # An observed matrix seldom has an exact root: what was never seen comes out slightly negative.
    if np.minimum(root, 0).sum(axis=1).min() < -0.1:
        return linear
    root = np.maximum(root, 0)
    return root / root.sum(axis=1, keepdims=True)


def accumulation(first: float, second: float, both: float) -> float:
    """The exponent `a` with which gross change grows over time, from 0.1 to 1.

    The arguments are the shares of cells that change in two successive periods, and from the start
    of the first to the end of the second. Lasting change adds up (a = 1). Change that is undone at
    the next date, as classification errors are, does not. With h = -ln(1 - share), `a` solves
    h_both^(1/a) = h_first^(1/a) + h_second^(1/a).
    """
    hazards = -np.log1p(-np.minimum([first, second, both], 0.999))
    if hazards[2] <= hazards[:2].max():
        return MIN_ACCUMULATION

    def excess(exponent: float) -> float:
        return float(((hazards[:2] / hazards[2]) ** (1 / exponent)).sum() - 1)

    if excess(1) <= 0:
        return 1.0
    if excess(MIN_ACCUMULATION) >= 0:
        return MIN_ACCUMULATION
    return brentq(excess, MIN_ACCUMULATION, 1)
