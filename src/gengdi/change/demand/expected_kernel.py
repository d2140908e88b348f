"""Sums of calibrated probabilities per group of cells, compiled, on plain arrays."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray


@njit(cache=True, nogil=True)
def sum_probabilities(
    costs: NDArray[np.uint16],
    group: NDArray[Any],
    odds: NDArray[np.float64],
    probabilities: NDArray[np.float32],
) -> NDArray[np.float64]:
    """Per group and class, the sum over cells of probability x odds, normalised in each cell.

    `costs` has a row per cell, `odds` one per group, and `probabilities` an entry per cost.
    """
    groups, classes = odds.shape
    sums, weights = np.zeros((groups, classes)), np.empty(classes)
    for cell in range(len(group)):
        row = group[cell]
        if row >= groups:
            continue
        total = 1e-300
        for target in range(classes):
            weights[target] = probabilities[costs[cell, target]] * odds[row, target]
            total += weights[target]
        scale = 1 / total
        for target in range(classes):
            sums[row, target] += weights[target] * scale
    return sums
