"""The MSVM-CA allocator, a cellular automaton that needs no demand, and its calibration.

In each iteration a cell takes part with the probability `pace`. For each class that the plan
allows, P = p x (1 + (-ln r) ^ alpha), with p from the current neighbours. The cell then draws by
roulette among the other classes whose P passes the threshold. It converts at most once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from gengdi.change.allocation import msvm_kernel as kernel
from gengdi.change.models.by_cell import CellModel
from gengdi.change.models.msvm.classifier import COUNTED_RADII, Msvm
from gengdi.change.models.settings import MsvmSettings
from gengdi.change.scenarios.plan import Incentive, with_incentives
from gengdi.change.suitability.costs import Costs, in_chunks, to_costs, to_probabilities
from gengdi.change.suitability.interface import log_rates
from gengdi.change.suitability.scoring import Suitability
from gengdi.core import Message, progress
from gengdi.core.arrays import Indices
from gengdi.geo.legend import NO_CLASS
from gengdi.land.flows.permissions import NO_GROUP, Permissions
from gengdi.land.maps import ClassMap, Land, mask_classes
from gengdi.learn.classifier import log_softmax
from gengdi.learn.splits import block_folds
from gengdi.runtime.rng import Purpose, make_key
from gengdi.runtime.tiles import Tile, map_jobs, map_tiles

CELLS_PER_JOB = 2048
MAX_TURNS, PATIENCE_TURNS = 4, 0.3  # In one turn, each cell takes part once on average.
FIRST_THRESHOLD = 2.6  # It multiplies the probability that as many cells exceed as did change.
THRESHOLD_STEP, MAX_THRESHOLDS = 1.3, 3
MAX_PROBED_CELLS = 20_000
MAX_CELLS = 600_000  # A larger map is represented by some of its blocks.


class MsvmAllocator:
    """Stores the static features of the cells that may convert, and recounts their neighbours."""

    def __init__(
        self,
        suitability: Suitability,
        land: Land,
        permissions: Permissions,
        settings: MsvmSettings,
        incentives: Sequence[Incentive] = (),
    ) -> None:
        model = suitability.model
        assert isinstance(model, CellModel) and isinstance(model.classifier, Msvm)
        self._model, self._svm, self._settings = model, model.classifier, settings
        self._permissions, self._incentives = permissions, incentives
        self._classes = len(land.legend)
        self._rates = log_rates(suitability.transitions).T.copy()
        may_convert = np.zeros(NO_GROUP + 1, bool)
        may_convert[: len(permissions.source)] = permissions.permitted.sum(axis=1) > 1
        free = may_convert[permissions.group]
        self.cells = np.flatnonzero(free)
        counted = (1 + len(COUNTED_RADII)) * self._classes
        # The features are stored less their minimum, as 16 bits would blur a narrow range.
        static, self._minimum = self._svm.feature_rows[counted:], self._svm.minimum[counted:]
        self._static = np.empty((len(self.cells), len(static)), np.float16)

        def store(tile: Tile) -> None:
            if chunks := in_chunks(free[tile.window]):
                read, numbers = model.features(land, tile), tile.cell_numbers(land.shape[1])
                for at in chunks:
                    positions = np.searchsorted(self.cells, numbers[at])
                    self._static[positions] = (read(*at)[static] - self._minimum).T

        map_tiles(store, land.shape)

    def costs(self, current: ClassMap, which: Indices) -> Costs:
        """The costs of some of `cells` on the current map, by their positions in `cells`."""

        def evaluate(chunk: Indices) -> Costs:
            cells = self.cells[chunk]
            radii = 0, *COUNTED_RADII
            near = [kernel.root_shares(current, cells, radius, self._classes) for radius in radii]
            sources = current.take(cells)
            features = np.vstack([*near, self._static[chunk].T + self._minimum])
            logits = self._svm.logits(features, self._model.sampled_log_rates[:, sources])
            costs = to_costs(log_softmax(logits + self._rates[:, sources])).T
            return with_incentives(costs, cells, current, self._incentives)

        chunks = [which[n : n + CELLS_PER_JOB] for n in range(0, len(which), CELLS_PER_JOB)]
        return np.vstack([np.empty((0, self._classes), np.uint16), *map_jobs(evaluate, chunks)])

    def iterate(
        self, current: ClassMap, threshold: float, seed: int, first: int = 0
    ) -> Iterator[Indices]:
        """Converts cells of `current` in place, and yields those of each iteration, without end."""
        groups, alpha = self._permissions.group.take(self.cells), self._settings.alpha
        waiting = current.take(self.cells) == self._permissions.source[groups]
        known = np.empty((len(self.cells), self._classes), np.uint16)
        stale = np.ones(current.shape, bool)
        while True:
            keys = [make_key(seed, Purpose.AUTOMATON, first, purpose) for purpose in range(2)]
            which = kernel.taking_part(self.cells, waiting, self._settings.pace, keys[0])
            cells = self.cells[which]
            outdated = which[stale.take(cells)]
            known[outdated] = self.costs(current, outdated)
            stale.put(cells, False)
            permitted, sources = self._permissions.permitted[groups[which]], current.take(cells)
            probabilities = to_probabilities(known[which]) * permitted
            picks = kernel.draw_classes(probabilities, cells, sources, threshold, alpha, keys[1])
            changed = picks != sources
            current.put(cells, picks)
            waiting[which[changed]] = False
            kernel.mark_around(stale, cells[changed], max(COUNTED_RADII))
            first += 1
            yield cells[changed]

    def run(self, current: ClassMap, threshold: float, seed: int, iterations: range) -> None:
        steps = self.iterate(current, threshold, seed, iterations.start)
        with progress.task(Message("change.allocation.iterating"), len(iterations)) as advance:
            for _ in iterations:
                next(steps)
                advance()


@dataclass(frozen=True)
class Calibration:
    threshold: float
    iterations: int
    years: int
    """The length of the period that these iterations stand for."""
    lee_sallee: float
    """Intersection over union of the simulated and the observed change."""

    def iterations_in(self, years: int) -> int:
        return round(self.iterations * years / self.years)


def calibrate(suitability: Suitability, settings: MsvmSettings) -> Calibration:
    """The threshold and number of iterations that best reproduce the last training period."""
    data = suitability.data
    land, observed = data.starts[-1], data.ends[-1]
    start, classes = land.last, len(land.legend)
    seen = (start != NO_CLASS) & (observed != NO_CLASS)
    sampled = block_folds(seen, int(seen.sum()) // MAX_CELLS + 1, data.seed) == 0
    known = mask_classes(start, seen & sampled)
    permissions = Permissions.of(known, np.ones((classes,) * 2, bool))
    allocator = MsvmAllocator(suitability, land, permissions, settings)
    changed = int(np.sum((known != observed) & (known != NO_CLASS)))
    years = data.land.years[-1] - land.years[-1]

    def attempt(threshold: float) -> Calibration:
        current, hits, union, best = start.copy(), 0, changed, Calibration(threshold, 0, years, 0)
        max_iterations = settings.iterations or round(MAX_TURNS / settings.pace)
        with progress.task(Message("change.allocation.calibrating", threshold=threshold)):
            steps = islice(allocator.iterate(current, threshold, data.seed), max_iterations)
            for count, cells in enumerate(steps, 1):
                hits += int(np.sum(current.take(cells) == observed.take(cells)))
                union += int(np.sum(start.take(cells) == observed.take(cells)))
                if hits / max(union, 1) > best.lee_sallee or settings.iterations:
                    best = Calibration(threshold, count, years, hits / max(union, 1))
                elif hits and count > 1.2 * best.iterations + PATIENCE_TURNS / settings.pace:
                    break
        return best

    if settings.threshold:
        return attempt(settings.threshold)
    first = FIRST_THRESHOLD * _matching_probability(allocator, start, changed)
    tried = {step: attempt(round(first * THRESHOLD_STEP**step, 4)) for step in (0, 1)}
    while len(tried) < MAX_THRESHOLDS:
        best = max(tried, key=lambda step: tried[step].lee_sallee)
        if min(tried) < best < max(tried):
            break
        step = best + (1 if best == max(tried) else -1)
        tried[step] = attempt(round(first * THRESHOLD_STEP**step, 4))
    return max(tried.values(), key=lambda calibration: calibration.lee_sallee)


def _matching_probability(allocator: MsvmAllocator, start: ClassMap, changed: int) -> float:
    count = len(allocator.cells)
    if not count:
        return 1
    probed = np.arange(0, count, count // MAX_PROBED_CELLS + 1)
    probabilities = to_probabilities(allocator.costs(start, probed))
    probabilities[np.arange(len(probed)), start.take(allocator.cells[probed])] = 0
    return float(np.quantile(probabilities.max(axis=1), 1 - changed / count))


def calibrate_and_run(
    suitability: Suitability, land: Land, permissions: Permissions, msvm: MsvmSettings, years: int
) -> ClassMap:
    """Calibrates, and simulates so many years from this land's last map."""
    calibration, current = calibrate(suitability, msvm), land.last.copy()
    allocator = MsvmAllocator(suitability, land, permissions, msvm)
    iterations = range(calibration.iterations_in(years))
    allocator.run(current, calibration.threshold, suitability.data.seed, iterations)
    return current
