"""One round of the CARS automaton, compiled and parallel, on plain arrays.

Probabilities are held as whole-number costs, -ln(p) in steps of 1 / STEPS_PER_NAT, so that
products are sums and every machine orders the cells alike.
"""

from typing import NamedTuple

import numpy as np
from numba import prange
from numpy.typing import NDArray

from gengdi.runtime.jit import njit
from gengdi.runtime.rng import random_bits, unit_interval

STEPS_PER_NAT = 2048
TIE_BITS = 10  # These low bits of a cost are random, and break ties.
WORST = 2**27  # This is above the cost of any cell that takes part.
NEVER = WORST + 1
STAYS = 255
Index = int | np.int64


class Round(NamedTuple):
    land: NDArray[np.uint8]
    """The map as the round begins."""
    unsuitability: NDArray[np.uint16]
    """-ln of the growth probability, per row, column and class."""
    isolation: NDArray[np.int32]
    """-ln of the neighbourhood effect, per class and number of neighbours of that class."""
    radius: int
    seed_probability: float
    key: np.uint64


@njit(cache=True, inline="always")
def _cost(state: Round, row: Index, column: int, target: Index) -> int:
    height, width, classes = state.unsuitability.shape
    neighbours, radius = 0, state.radius
    for near_row in range(max(row - radius, 0), min(row + radius + 1, height)):
        for near_column in range(max(column - radius, 0), min(column + radius + 1, width)):
            neighbours += state.land[near_row, near_column] == target
    bits = random_bits(state.key, (row * width + column) * (classes + 1) + target)
    if neighbours == 0 and unit_interval(bits) >= state.seed_probability:
        return NEVER
    steps = np.int64(state.unsuitability[row, column, target]) + state.isolation[target, neighbours]
    return (steps << TIE_BITS) + np.int64(bits & np.uint64(2**TIE_BITS - 1))


@njit(cache=True, parallel=True)
def costs(state: Round, cells: NDArray[np.intp], targets: NDArray[np.uint8]) -> NDArray[np.int64]:
    """The cost of turning each cell into its target."""
    width = state.land.shape[1]
    out = np.empty(len(cells), np.int64)
    for i in prange(len(cells)):
        out[i] = _cost(state, cells[i] // width, cells[i] % width, np.int64(targets[i]))
    return out


@njit(cache=True, parallel=True)
def propose(
    state: Round, groups: NDArray[np.uint16], thresholds: NDArray[np.int64], out: NDArray[np.uint8]
) -> None:
    """Picks each cell's class by roulette, among those whose cost is within its group's threshold.

    A class's weight is exp(threshold - cost): its overall probability times its demand coefficient.
    """
    height, width, classes = state.unsuitability.shape
    step_thresholds = thresholds >> TIE_BITS
    for unsigned_row in prange(height):
        row = np.int64(unsigned_row)
        weights = np.empty(classes)
        row_groups, line, picks = groups[row], state.unsuitability[row], out[row]
        picks[:] = STAYS
        for column in range(width):
            group = row_groups[column]
            if group >= len(thresholds):
                continue
            # Neighbours only add to a cost, so most cells are ruled out without counting them.
            may_pass = False
            for target in range(classes):
                may_pass |= line[column, target] <= step_thresholds[group, target]
            if not may_pass:
                continue
            total = 0.0
            for target in range(classes):
                if line[column, target] <= step_thresholds[group, target]:
                    margin = thresholds[group, target] - _cost(state, row, column, target)
                    if margin >= 0:
                        total += np.exp(margin / (STEPS_PER_NAT << TIE_BITS))
                weights[target] = total
            counter = (row * width + column) * (classes + 1) + classes
            spin = total * unit_interval(random_bits(state.key, counter))
            for target in range(classes):
                if spin < weights[target]:
                    picks[column] = target
                    break


@njit(cache=True)
def draw_cells(
    group: NDArray[np.uint16], rates: NDArray[np.float64], key: np.uint64
) -> NDArray[np.bool_]:
    """Samples each cell at its group's rate."""
    flat = group.ravel()
    out = np.zeros(len(flat), np.bool_)
    for cell in range(len(flat)):
        if flat[cell] < len(rates):
            out[cell] = unit_interval(random_bits(key, cell)) < rates[flat[cell]]
    return out
