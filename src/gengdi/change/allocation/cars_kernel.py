"""One round of the CARS automaton, compiled and parallel, on plain arrays.

Probabilities are held as whole-number costs, -ln(p) in steps of 1 / STEPS_PER_NAT, so that
products are sums and every machine orders the cells alike.
"""

from typing import NamedTuple

import numpy as np
from numba import njit, prange
from numpy.typing import NDArray

from gengdi.runtime.rng import random_bits, unit_interval

STEPS_PER_NAT = 2048
TIE_BITS = 10  # random low bits of a cost, which break ties
WORST = 2**27  # above any cost of a cell that takes part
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
    seed_chance: float
    key: np.uint64


@njit(cache=True, inline="always")
def _cost(now: Round, row: Index, column: int, target: Index) -> int:
    height, width, classes = now.unsuitability.shape
    neighbours = 0
    for near_row in range(max(row - now.radius, 0), min(row + now.radius + 1, height)):
        for near_column in range(max(column - now.radius, 0), min(column + now.radius + 1, width)):
            neighbours += now.land[near_row, near_column] == target
    bits = random_bits(now.key, (row * width + column) * (classes + 1) + target)
    if neighbours == 0 and unit_interval(bits) >= now.seed_chance:
        return NEVER
    steps = np.int64(now.unsuitability[row, column, target]) + now.isolation[target, neighbours]
    return (steps << TIE_BITS) + np.int64(bits & np.uint64(2**TIE_BITS - 1))


@njit(cache=True, parallel=True)
def costs(now: Round, cells: NDArray[np.intp], targets: NDArray[np.uint8]) -> NDArray[np.int64]:
    """The cost of turning each cell into its target."""
    width = now.land.shape[1]
    out = np.empty(len(cells), np.int64)
    for i in prange(len(cells)):
        out[i] = _cost(now, cells[i] // width, cells[i] % width, np.int64(targets[i]))
    return out


@njit(cache=True, parallel=True)
def propose(
    now: Round, group: NDArray[np.uint16], limits: NDArray[np.int64], out: NDArray[np.uint8]
) -> None:
    """Each cell's pick, by roulette, among the classes whose cost is within its group's limit.

    A class's weight is exp(limit - cost): its overall probability times its demand coefficient.
    """
    height, width, classes = now.unsuitability.shape
    step_limits = limits >> TIE_BITS
    for unsigned_row in prange(height):
        row = np.int64(unsigned_row)
        weights = np.empty(classes)
        groups, line, picks = group[row], now.unsuitability[row], out[row]
        picks[:] = STAYS
        for column in range(width):
            own = groups[column]
            if own >= len(limits):
                continue
            # Neighbours only add to a cost, so most cells are ruled out without counting them.
            hopeful = False
            for target in range(classes):
                hopeful |= line[column, target] <= step_limits[own, target]
            if not hopeful:
                continue
            total = 0.0
            for target in range(classes):
                if line[column, target] <= step_limits[own, target]:
                    margin = limits[own, target] - _cost(now, row, column, target)
                    if margin >= 0:
                        total += np.exp(margin / (STEPS_PER_NAT << TIE_BITS))
                weights[target] = total
            counter = (row * width + column) * (classes + 1) + classes
            spin = total * unit_interval(random_bits(now.key, counter))
            for target in range(classes):
                if spin < weights[target]:
                    picks[column] = target
                    break


@njit(cache=True)
def draw_cells(
    group: NDArray[np.uint16], chances: NDArray[np.float64], key: np.uint64
) -> NDArray[np.bool_]:
    """Each cell with its group's chance."""
    flat = group.ravel()
    out = np.zeros(len(flat), np.bool_)
    for cell in range(len(flat)):
        if flat[cell] < len(chances):
            out[cell] = unit_interval(random_bits(key, cell)) < chances[flat[cell]]
    return out
