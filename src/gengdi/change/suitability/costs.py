"""Suitability as whole-number costs, the form in which the automata take it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gengdi.change.allocation.cars_kernel import STEPS_PER_NAT
from gengdi.change.suitability.interface import CellReader
from gengdi.core import Message
from gengdi.core.arrays import Indices, Mask
from gengdi.geo.legend import NO_CLASS
from gengdi.land.drivers import Driver
from gengdi.land.maps import Land
from gengdi.runtime.scratch import ScratchRaster
from gengdi.runtime.tiles import Cells, Tile, Window, fill_tiles, map_jobs

# The model is called for this many cells at a time, whose features then stay in the processor's
# cache. With a power of two, all rows would compete for one place in it.
CHUNK_CELLS = 4064
STRIP_ROWS = 64

Costs = NDArray[np.uint16]
"""-ln of each cell's probability of becoming each class, in steps of 1 / STEPS_PER_NAT."""


def to_costs(log_probabilities: NDArray[np.floating]) -> Costs:
    return np.clip(log_probabilities * -STEPS_PER_NAT, 0, 2**16 - 1).astype(np.uint16)


def to_probabilities(costs: Costs) -> NDArray[np.float32]:
    """Takes the middle of each step, so that `to_costs` gives the costs back."""
    return np.exp((costs + np.float32(0.5)) / np.float32(-STEPS_PER_NAT))


PROBABILITIES = to_probabilities(np.arange(2**16, dtype=np.uint16))


def in_chunks(wanted: Mask) -> list[tuple[Indices, Indices]]:
    cells = np.flatnonzero(wanted)
    chunks = (cells[first : first + CHUNK_CELLS] for first in range(0, len(cells), CHUNK_CELLS))
    return [np.divmod(chunk, wanted.shape[1]) for chunk in chunks]


def fill_costs(land: Land, scorer: Callable[[Tile], CellReader], area: Mask | None = None) -> Costs:
    """The costs of all mapped cells, from the log-probabilities that `scorer` gives per tile."""

    def fill(tile: Tile) -> Costs:
        out = np.zeros((*tile.shape, len(land.legend)), np.uint16)
        wanted = (land.last[tile.window] != NO_CLASS) & (area is None or area[tile.window])
        if chunks := in_chunks(wanted):
            score = scorer(tile)
            for at in chunks:
                out[at] = to_costs(score(*at)).T
        return out

    costs = np.empty((*land.shape, len(land.legend)), np.uint16)
    label = Message("change.suitability.scoring")
    return fill_tiles(costs, fill, label=label, on_cluster=True)


def given_costs(land: Land, rasters: Mapping[int, Driver]) -> Costs:
    """The costs from the user's probability rasters, on any scale such as 0 to 255.

    A gap counts as 0, and a class with no raster is equally likely everywhere.
    """
    top = max(1, *(raster.highest for raster in rasters.values()))

    def scorer(tile: Tile) -> CellReader:
        probabilities = np.full((len(land.legend), *tile.shape), 0.5, np.float32)
        for position, raster in rasters.items():
            probabilities[position] = np.nan_to_num(raster.values[tile.window]) / top
        return lambda rows, columns: np.log(np.maximum(probabilities[:, rows, columns], 1e-20))

    return fill_costs(land, scorer)


@dataclass(frozen=True)
class ProbabilityMap:
    """One class's probabilities, read by windows from its costs."""

    costs: Cells
    mapped: Mask

    @property
    def shape(self) -> tuple[int, ...]:
        return self.mapped.shape

    def __getitem__(self, window: Window) -> NDArray[np.float32]:
        probabilities = PROBABILITIES.take(self.costs[window])
        return np.where(self.mapped[window], probabilities, np.float32(np.nan))


def stored_probabilities(costs: Costs, land: Land) -> list[ProbabilityMap]:
    """Each class's map on disk, as in memory they would be the largest result by far."""
    rasters = [ScratchRaster(land.shape, np.uint16) for _ in range(len(land.legend))]

    def store(top: int) -> None:
        for position, raster in enumerate(rasters):
            raster[top:, :] = costs[top : top + STRIP_ROWS, :, position]

    map_jobs(store, range(0, len(costs), STRIP_ROWS))
    return [ProbabilityMap(raster, land.mapped) for raster in rasters]
