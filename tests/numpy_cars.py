"""The automaton's kernel again, in plain vectorised NumPy: its twin in tests and benchmarks."""

from contextlib import contextmanager
from unittest import mock

import numpy as np

from gengdi.change.allocation import cars_kernel
from gengdi.change.allocation.cars_kernel import NEVER, STAYS, STEPS_PER_NAT, TIE_BITS


def splitmix(key, counters):
    bits = key + counters.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def unit(bits):
    return (bits >> np.uint64(11)) / 2**53


def _costs(state, cells, targets, neighbours):
    classes = state.unsuitability.shape[2]
    bits = splitmix(state.key, cells * (classes + 1) + targets)
    steps = state.unsuitability.reshape(-1, classes)[cells, targets].astype(np.int64)
    steps += state.isolation[targets, neighbours]
    cost = steps * 2**TIE_BITS + (bits % np.uint64(2**TIE_BITS)).astype(np.int64)
    return np.where((neighbours == 0) & (unit(bits) >= state.seed_probability), NEVER, cost)


def _shifts(state):
    return np.ndindex(2 * state.radius + 1, 2 * state.radius + 1)


def costs(state, cells, targets):
    padded = np.pad(state.land, state.radius, constant_values=255)
    rows, columns = np.divmod(cells, state.land.shape[1])
    neighbours = sum(padded[rows + r, columns + c] == targets for r, c in _shifts(state))
    return _costs(state, cells, targets, neighbours)


def propose(state, group, thresholds, out):
    height, width, classes = state.unsuitability.shape
    cells = np.flatnonzero(group < len(thresholds))
    groups = group.ravel()[cells]
    weights = np.zeros((classes, len(cells)))
    for target in range(classes):
        padded = np.pad(state.land == target, state.radius).view(np.uint8)
        neighbours = sum(padded[r : r + height, c : c + width] for r, c in _shifts(state))
        margin = thresholds[groups, target] - _costs(
            state, cells, target, neighbours.ravel()[cells]
        )
        passing = margin >= 0
        weights[target, passing] = np.exp(margin[passing] / (STEPS_PER_NAT * 2**TIE_BITS))
    playing = weights.any(axis=0)
    cells, wheel = cells[playing], weights[:, playing].cumsum(axis=0)
    spin = wheel[-1] * unit(splitmix(state.key, cells * (classes + 1) + classes))
    out[:] = STAYS
    out.ravel()[cells] = (spin < wheel).argmax(axis=0)


@contextmanager
def in_place_of_the_kernel():
    with mock.patch.multiple(cars_kernel, propose=propose, costs=costs):
        yield
