"""The paper's automaton, which needs no demand.

In each iteration a cell takes part with the chance `pace`. For each class that the plan allows,
P = p x (1 + (-ln r) ^ alpha), with p from the neighbours as they now are. The cell then draws by
roulette among the other classes whose P passes the threshold. It converts at most once.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from gengdi.change.allocation import msvm_kernel as kernel
from gengdi.change.models.by_cell import ByCell
from gengdi.change.models.msvm.classifier import COUNTED_RADII, Msvm
from gengdi.change.models.settings import MsvmSettings
from gengdi.change.scenarios.plan import Pull, pulled
from gengdi.change.suitability.features import Positions
from gengdi.change.suitability.interface import log_rates
from gengdi.change.suitability.scoring import Costs, Suitability, as_chances, as_costs, in_chunks
from gengdi.core import progress
from gengdi.land.flows.permissions import NO_GROUP, Permissions
from gengdi.land.maps import ClassMap, Land
from gengdi.learn.classifier import log_softmax
from gengdi.runtime.rng import Purpose, make_key
from gengdi.runtime.tiles import Tile, map_jobs, map_tiles

CHUNK = 2048


class Automaton:
    """For the cells that may convert. It holds those of their features that stay as they are."""

    def __init__(
        self,
        suitability: Suitability,
        land: Land,
        permissions: Permissions,
        settings: MsvmSettings,
        pulls: Sequence[Pull] = (),
    ) -> None:
        model = suitability.evidence
        assert isinstance(model, ByCell) and isinstance(model.classifier, Msvm)
        self._model, self._machines, self._settings = model, model.classifier, settings
        self._permissions, self._pulls, self._classes = permissions, pulls, len(land.legend)
        self._rates = log_rates(suitability.transitions).T.copy()
        may_convert = np.zeros(NO_GROUP + 1, bool)
        may_convert[: len(permissions.source)] = permissions.permitted.sum(axis=1) > 1
        free = may_convert[permissions.group]
        self.cells = np.flatnonzero(free)
        counted = (1 + len(COUNTED_RADII)) * self._classes
        # Less their lowest value, as 16 bits would blur a narrow range.
        lasting, self._low = self._machines.rows[counted:], self._machines.low[counted:]
        self._lasting = np.empty((len(self.cells), len(lasting)), np.float16)

        def store(tile: Tile) -> None:
            if chunks := in_chunks(free[tile.window]):
                read, numbers = model.features(land, tile), tile.cell_numbers(land.shape[1])
                for at in chunks:
                    self._lasting[np.searchsorted(self.cells, numbers[at])] = (
                        read(*at)[lasting] - self._low
                    ).T

        map_tiles(store, land.shape)

    def costs(self, now: ClassMap, which: Positions) -> Costs:
        """Of some of `cells`, by their positions there."""

        def evaluate(some: Positions) -> Costs:
            cells = self.cells[some]
            near = [kernel.root_shares(now, cells, r, self._classes) for r in (0, *COUNTED_RADII)]
            sources = now.take(cells)
            scores = self._machines.decision_of_rows(
                np.vstack([*near, self._lasting[some].T + self._low]),
                self._model.sampled_log_rates[:, sources],
            )
            own = as_costs(log_softmax(scores + self._rates[:, sources])).T
            return pulled(own, cells, now, self._pulls)

        chunks = [which[first : first + CHUNK] for first in range(0, len(which), CHUNK)]
        return np.vstack([np.empty((0, self._classes), np.uint16), *map_jobs(evaluate, chunks)])

    def iterate(
        self, now: ClassMap, threshold: float, seed: int, first: int = 0
    ) -> Iterator[Positions]:
        """Converts cells of `now` in place, and yields those of each iteration, without end."""
        groups, settings = self._permissions.group.take(self.cells), self._settings
        waiting = now.take(self.cells) == self._permissions.source[groups]
        known, stale = (
            np.empty((len(self.cells), self._classes), np.uint16),
            np.ones(now.shape, bool),
        )
        while True:
            keys = [make_key(seed, Purpose.AUTOMATON, first, purpose) for purpose in range(2)]
            which = kernel.taking_part(self.cells, waiting, settings.pace, keys[0])
            cells = self.cells[which]
            again = which[stale.take(cells)]
            known[again] = self.costs(now, again)
            stale.put(cells, False)
            picks = kernel.draw_classes(
                as_chances(known[which]) * self._permissions.permitted[groups[which]],
                cells,
                now.take(cells),
                threshold,
                settings.alpha,
                keys[1],
            )
            changed = picks != now.take(cells)
            now.put(cells, picks)
            waiting[which[changed]] = False
            kernel.mark_around(stale, cells[changed], max(COUNTED_RADII))
            first += 1
            yield cells[changed]

    def run(self, now: ClassMap, threshold: float, seed: int, iterations: range) -> None:
        steps = self.iterate(now, threshold, seed, iterations.start)
        with progress.task("Iterating", len(iterations)) as advance:
            for _ in iterations:
                next(steps)
                advance()
