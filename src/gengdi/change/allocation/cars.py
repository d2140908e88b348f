"""CARS, the automaton of the PLUS model (Liang et al., 2021), with a quota for every flow.

In each round a cell's overall probability of becoming a class is

    growth probability x (share of that class among its neighbours) ^ weight.

A cell with no such neighbour takes part only if it is drawn as a patch seed. Each flow has a
threshold, which descends as the best cells are used up, and which adjusts itself so that the
round's part of the remaining demand passes. A cell that passes for several classes picks one by
roulette. All cells move at once, and each converts at most once.
"""

import threading
from dataclasses import dataclass
from itertools import count

import numba
import numpy as np
from numpy.typing import NDArray

from gengdi.change.allocation import cars_kernel as kernel
from gengdi.core import progress
from gengdi.geo.tally import crosstab
from gengdi.land.flows.fitting import nearest_whole
from gengdi.land.flows.permissions import Permissions
from gengdi.runtime import threads
from gengdi.runtime.rng import Purpose, make_key

DEFAULT_WEIGHT = 0.1
ROUNDS = 10
PATIENT_ROUNDS = ROUNDS + 4  # after these, thresholds and the seed chance give way to demand
PROBE_CELLS = 300_000
COST_BITS = kernel.NEVER.bit_length()

# Some of numba's thread pools abort when two threads enter them at once.
_parallel_kernels = threading.Lock()


@dataclass(frozen=True)
class Neighbourhood:
    weights: NDArray[np.float64]
    """Per class, the power to which its share of the neighbours is raised."""
    radius: int = 1
    seed_chance: float = 1

    def isolation(self) -> NDArray[np.int32]:
        """-ln of the neighbourhood effect. A seed counts as half a neighbour."""
        neighbours = (2 * self.radius + 1) ** 2 - 1
        shares = np.clip(np.arange(neighbours + 2), 0.5, neighbours) / neighbours
        return np.rint(np.outer(self.weights, -np.log(shares)) * kernel.STEPS_PER_NAT).astype("i4")


def allocate(
    start: NDArray[np.uint8],
    unsuitability: NDArray[np.uint16],
    flows: NDArray[np.int64],
    permissions: Permissions,
    neighbourhood: Neighbourhood,
    seed: int,
    head_start: NDArray[np.uint8] | None = None,
    label: str | None = None,
    per_group: bool = False,
) -> NDArray[np.uint8]:
    """A map that differs from `start` by exactly `flows`, which the permissions must admit.

    `head_start` is the simulated map of an earlier year, whose conversions are kept where the
    flows still call for them. With `per_group`, `flows` has a row for each group of cells.
    """
    land = (start if head_start is None else head_start).copy()

    def grow(origin: NDArray[np.intp], quotas: NDArray[np.int64]) -> bool:
        automaton = _Automaton(start, land, unsuitability, permissions, origin, quotas, seed)
        with _parallel_kernels:
            numba.set_num_threads(min(threads.count(), numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
            return automaton.run(neighbourhood, label)

    groups = np.arange(len(permissions.source))
    if per_group:
        grow(groups, flows)
    elif not grow(permissions.source, flows):
        # One flow took cells that another, banned elsewhere, needed. Quotas per group cannot clash.
        grow(groups, _quotas_per_group(land, flows, permissions))
    return land


def _quotas_per_group(
    land: NDArray[np.uint8], flows: NDArray[np.int64], permissions: Permissions
) -> NDArray[np.int64]:
    """Each class's flows shared out among its groups, as nearly as they stand on `land`."""
    quotas = crosstab([permissions.group, land], permissions.permitted.shape)
    for source, totals in enumerate(flows):
        own = permissions.source == source
        cells, permitted = permissions.cells[own], permissions.permitted[own]
        quotas[own] = nearest_whole(quotas[own], np.arange(own.sum()), cells, permitted, totals)
    return quotas


def _order(keys: NDArray[np.int64], costs: NDArray[np.int64]) -> NDArray[np.intp]:
    """By key, cost and position. Sorting numbers is many times quicker than a stable argsort."""
    both, bits = (keys << COST_BITS) + costs, len(keys).bit_length()
    if int(both.max(initial=0)).bit_length() + bits > 63:
        return np.argsort(both, kind="stable")
    return np.sort(both << bits | np.arange(len(keys))) & (2**bits - 1)


def _ranks_within(keys: NDArray[np.int64], costs: NDArray[np.int64]) -> NDArray[np.intp]:
    """Each item's rank by cost among the items of its key."""
    order = _order(keys, costs)
    sizes = np.bincount(keys)
    ranks = np.empty(len(keys), np.intp)
    ranks[order] = np.arange(len(keys)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks


class _Automaton:
    """Converts cells of `land` in place. Groups of one origin draw on the same quotas."""

    def __init__(
        self,
        start: NDArray[np.uint8],
        land: NDArray[np.uint8],
        unsuitability: NDArray[np.uint16],
        permissions: Permissions,
        origin: NDArray[np.intp],
        quotas: NDArray[np.int64],
        seed: int,
    ) -> None:
        self.land, self.unsuitability, self.origin, self.seed = land, unsuitability, origin, seed
        self.classes = permissions.classes
        self.permitted = permissions.moves
        self.remaining = quotas.copy()
        self.remaining[origin, permissions.source] = 0
        self.free, self.taken = permissions.group.copy(), permissions.no_group
        self.free_cells = permissions.cells.copy()

        # Conversions made before count against the quotas, and the least suitable excess is undone.
        cells = np.flatnonzero(land != start)
        targets = land.ravel()[cells]
        land.ravel()[cells] = start.ravel()[cells]
        costs = unsuitability.reshape(-1, self.classes)[cells, targets].astype(np.int64)
        self._convert(cells, targets, costs, self.remaining.copy())

        # A sample of each group's cells tells where the thresholds must lie.
        share = PROBE_CELLS / (self.classes * len(origin))
        least = np.clip(2 * PROBE_CELLS / len(origin), 25, 200)  # Thousands of zones get fewer.
        self.probe_chance = np.minimum(max(share, least) / np.maximum(self.free_cells, 1), 1)
        drawn = kernel.draw_cells(self.free, self.probe_chance, make_key(seed, Purpose.ALLOCATION))
        self.probe = np.flatnonzero(drawn)

    def run(self, neighbourhood: Neighbourhood, label: str | None) -> bool:
        """Whether every quota was met."""
        isolation, picks = neighbourhood.isolation(), np.empty_like(self.land)
        with progress.task(label, ROUNDS) as advance:
            for number in count():
                goals = -(-self.remaining // max(ROUNDS - number, 1))
                wanted = self.permitted & (goals[self.origin] > 0) & (self.free_cells > 0)[:, None]
                if not wanted.any():
                    break
                patient = number < PATIENT_ROUNDS
                now = kernel.Round(
                    self.land,
                    self.unsuitability,
                    isolation,
                    neighbourhood.radius,
                    float(neighbourhood.seed_chance if patient else 1),
                    make_key(self.seed, Purpose.ALLOCATION, 1 + number),
                )
                slack = 2.0 ** min(max(number - ROUNDS + 1, 0), 40)
                limits = self._thresholds(now, wanted, goals * slack)[self.origin]
                kernel.propose(now, self.free, np.where(wanted, limits, -1), picks)
                cells = np.flatnonzero(picks != kernel.STAYS)
                targets = picks.ravel()[cells]
                self._convert(cells, targets, kernel.costs(now, cells, targets), goals)
                if number < ROUNDS:
                    advance()
        return not self.remaining.any()

    def _thresholds(
        self, now: kernel.Round, wanted: NDArray[np.bool_], goals: NDArray[np.floating]
    ) -> NDArray[np.int64]:
        """Per flow, the cost within which a little more than its goal of cells lies."""
        self.probe = self.probe[self.free.ravel()[self.probe] != self.taken]
        groups = self.free.ravel()[self.probe]
        which, targets = np.nonzero(wanted[groups])
        groups = groups[which]
        costs = kernel.costs(now, self.probe[which], targets.astype(np.uint8))
        flows = self.origin[groups] * self.classes + targets
        order = _order(flows, costs)
        costs, stands_for = costs[order], 1 / self.probe_chance[groups[order]]
        edges = np.searchsorted(flows[order], np.arange(goals.size + 1))
        passed = np.concatenate([[0], np.cumsum(stands_for)])
        at = np.searchsorted(passed, passed[edges[:-1]] + goals.ravel())
        at += 1 + (2 * np.sqrt(at - edges[:-1])).astype(np.intp)  # for the sample's own error
        limits = np.where(
            at < edges[1:], np.append(costs, 0)[np.minimum(at, len(costs))], kernel.NEVER
        )
        return np.minimum(limits, kernel.WORST).reshape(goals.shape)

    def _convert(
        self,
        cells: NDArray[np.intp],
        targets: NDArray[np.uint8],
        costs: NDArray[np.int64],
        goals: NDArray[np.int64],
    ) -> None:
        """Converts the cheapest of these cells, up to each flow's goal."""
        groups = self.free.ravel()[cells]
        flows = self.origin[groups] * self.classes + targets
        taken = _ranks_within(flows, costs) < goals.ravel()[flows]
        self.land.ravel()[cells[taken]] = targets[taken]
        self.free.ravel()[cells[taken]] = self.taken
        self.remaining -= np.bincount(flows[taken], minlength=goals.size).reshape(goals.shape)
        self.free_cells -= np.bincount(groups[taken], minlength=len(self.free_cells))
