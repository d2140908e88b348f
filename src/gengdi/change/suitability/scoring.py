"""How likely each cell is to become each class: a model's evidence, met with the last rates."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

from gengdi.change.allocation.cars_kernel import STEPS_PER_NAT
from gengdi.change.suitability.features import Positions
from gengdi.change.suitability.interface import Evidence, Model, Reader, Record, log_rates
from gengdi.change.suitability.persistence import Memory
from gengdi.change.suitability.sample import sees_earlier
from gengdi.geo.legend import NO_CLASS
from gengdi.land.maps import Land, keep
from gengdi.learn.checkpoints import Checkpoints
from gengdi.learn.classifier import Matrix, log_softmax
from gengdi.runtime.scratch import ScratchRaster
from gengdi.runtime.tiles import Cells, Tile, map_tiles

# Cells per call of the model, whose features then stay in the processor's cache. With a power of
# two, all rows would compete for one place in it.
CHUNK = 4064
INFLUENCE_SIDE = 5

Costs = NDArray[np.uint16]
"""-ln of each cell's chance of becoming each class, in the automaton's steps."""


def as_costs(log_chances: NDArray[np.floating]) -> Costs:
    return np.clip(log_chances * -STEPS_PER_NAT, 0, 2**16 - 1).astype(np.uint16)


def as_chances(costs: Costs) -> NDArray[np.float32]:
    """The middle of each step, so that `as_costs` gives it back."""
    return np.exp((costs + np.float32(0.5)) / np.float32(-STEPS_PER_NAT))


CHANCES = as_chances(np.arange(2**16, dtype=np.uint16))


def in_chunks(wanted: NDArray[np.bool_]) -> list[tuple[Positions, Positions]]:
    cells = np.flatnonzero(wanted)
    chunks = (cells[first : first + CHUNK] for first in range(0, len(cells), CHUNK))
    return [np.divmod(chunk, wanted.shape[1]) for chunk in chunks]


def fill_costs(
    land: Land,
    scorer: Callable[[Tile], Reader],
    area: NDArray[np.bool_] | None = None,
) -> Costs:
    """From the log-probabilities that `scorer` gives for the mapped cells of each tile."""

    def fill(tile: Tile) -> Costs:
        out = np.zeros((*tile.shape, len(land.legend)), np.uint16)
        wanted = (land.last[tile.window] != NO_CLASS) & (area is None or area[tile.window])
        if chunks := in_chunks(wanted):
            score = scorer(tile)
            for at in chunks:
                out[at] = as_costs(score(*at)).T
        return out

    costs = np.empty((*land.shape, len(land.legend)), np.uint16)
    map_tiles(fill, land.shape, into=costs, label="Scoring cells", spread=True)
    return costs


@dataclass(frozen=True)
class Suitability:
    record: Record
    evidence: Evidence

    @classmethod
    def learn(
        cls,
        land: Land,
        model: Model,
        seed: int,
        area: NDArray[np.bool_] | None = None,
        checkpoints: Checkpoints | None = None,
        budget_share: float = 1,
    ) -> "Suitability":
        """With `area`, what happened outside it stays unseen."""
        ends = [land.maps[year] for year in land.years[1:]]
        outcomes = ends if area is None else [keep(end, area) for end in ends]
        record = Record(land, outcomes, seed, checkpoints or Checkpoints(), budget_share)
        evidence = record.checkpoints.cache.result(
            "change",
            "change model",
            lambda: (land.identity, model.identity, seed, area, budget_share),
            lambda: model.learn(record),
        )
        return cls(record, evidence)

    @property
    def transitions(self) -> NDArray[np.int64]:
        """Of the last period, among the cells that were learned from."""
        return self.record.transitions[-1]

    def _scorer(self, land: Land, tile: Tile) -> Reader:
        read, sources = self.evidence.reader(land, tile), land.last[tile.window]
        rates, memory = log_rates(self.transitions).T.copy(), None
        if land.years == self.record.land.years:
            memory = Memory(land, tile, self.transitions, sees_earlier(land))

        def score(rows: Positions, columns: Positions) -> Matrix:
            scores = read(rows, columns) + rates.take(sources[rows, columns], axis=1)
            return log_softmax(
                scores + memory.decision_function(rows, columns) if memory else scores
            )

        return score

    def costs(self, land: Land | None = None, area: NDArray[np.bool_] | None = None) -> Costs:
        """For the period after this land's last map; by default, the last that was learned from."""
        start = land or self.record.land
        return fill_costs(start, lambda tile: self._scorer(start, tile), area)

    def influence(self) -> dict[str, Cells]:
        """Per driver, how much of the last period's probability moves when it is unknown."""
        land, found = self.record.starts[-1], {}
        costs = self.costs(land)
        unknown = np.broadcast_to(np.float32(np.nan), land.shape)
        for driver in land.drivers:
            drivers = [replace(d, values=unknown) if d is driver else d for d in land.drivers]
            blind = self.costs(replace(land, drivers=tuple(drivers)))
            found[driver.name] = _moved(costs, blind, land.mapped)
        return found


def _moved(one: Costs, other: Costs, mapped: NDArray[np.bool_]) -> Cells:
    def moved(tile: Tile) -> NDArray[np.float32]:
        around = tile.grown(INFLUENCE_SIDE // 2).clipped(mapped.shape)
        at, inside = around.window, mapped[around.window]
        shares = abs(as_chances(one[at]) - as_chances(other[at])).sum(axis=2) / 2
        sums, counts = (
            uniform_filter(own.astype(np.float32), INFLUENCE_SIDE, mode="constant")
            for own in (shares, inside)
        )
        means = np.where(inside, abs(sums) / np.maximum(counts, 1e-3), np.nan)
        return means[tile.within(around)].round(4)

    out = ScratchRaster((mapped.shape[0], mapped.shape[1]), np.float32)
    map_tiles(moved, mapped.shape, into=out)
    return out
