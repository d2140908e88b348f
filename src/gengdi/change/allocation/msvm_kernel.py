"""The compiled parts of the MSVM-CA allocator. Cells are numbered along the rows."""

import numpy as np
from numpy.typing import NDArray

from gengdi.runtime.jit import njit
from gengdi.runtime.rng import random_bits, unit_interval


@njit(cache=True, nogil=True)
def root_shares(
    land: NDArray[np.uint8], cells: NDArray[np.intp], radius: int, classes: int
) -> NDArray[np.float32]:
    """The square root of each class's share of the mapped cells around each cell."""
    height, width = land.shape
    counts = np.zeros((classes, len(cells)), np.float32)
    for i in range(len(cells)):
        row, column = divmod(cells[i], width)
        for near_row in range(max(row - radius, 0), min(row + radius + 1, height)):
            for near_column in range(max(column - radius, 0), min(column + radius + 1, width)):
                if land[near_row, near_column] < classes:
                    counts[land[near_row, near_column], i] += 1
    return np.sqrt(counts / counts.sum(axis=0))


@njit(cache=True, nogil=True)
def mark_around(stale: NDArray[np.bool_], cells: NDArray[np.intp], radius: int) -> None:
    for cell in cells:
        row, column = divmod(cell, stale.shape[1])
        top, left = max(row - radius, 0), max(column - radius, 0)
        stale[top : row + radius + 1, left : column + radius + 1] = True


@njit(cache=True, nogil=True)
def taking_part(
    cells: NDArray[np.intp], waiting: NDArray[np.bool_], pace: float, key: np.uint64
) -> NDArray[np.intp]:
    drawn = np.empty(len(cells), np.bool_)
    for i in range(len(cells)):
        drawn[i] = waiting[i] & (unit_interval(random_bits(key, cells[i])) < pace)
    return np.flatnonzero(drawn)


@njit(cache=True, nogil=True)
def draw_classes(
    probabilities: NDArray[np.float32],
    cells: NDArray[np.intp],
    sources: NDArray[np.uint8],
    threshold: float,
    alpha: float,
    key: np.uint64,
) -> NDArray[np.uint8]:
    """`probabilities` has a row per cell, with 0 for the classes that the plan bars there."""
    classes = probabilities.shape[1]
    picks, sums = sources.copy(), np.empty(classes)
    for i in range(len(cells)):
        total, counter = 0.0, cells[i] * (classes + 1)
        for target in range(classes):
            draw = 1 - unit_interval(random_bits(key, counter + target))
            perturbed = probabilities[i, target] * (1 + (-np.log(draw)) ** alpha)
            if target != sources[i] and perturbed > threshold:
                total += perturbed
            sums[target] = total
        spin = total * unit_interval(random_bits(key, counter + classes))
        for target in range(classes):
            if spin < sums[target]:
                picks[i] = target
                break
    return picks
