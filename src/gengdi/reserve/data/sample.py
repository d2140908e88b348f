"""The sample of units that the reserve model is trained and tested on, with their inflow."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.core import Message
from gengdi.reserve.data.dataset import InflowDataset
from gengdi.reserve.data.indicators import Indicators, UnitTile, map_unit_tiles
from gengdi.runtime.rng import Purpose, make_key, uniforms
from gengdi.runtime.tiles import Tile

MAX_ROWS = 800_000
MAX_VALUES = 50_000_000


@dataclass(frozen=True)
class Sample:
    """One row per unit and period, in an order that does not depend on the tiles."""

    indicators: Indicators
    unit: NDArray[np.int64]
    period: NDArray[np.intp]
    inflow_ha: NDArray[np.float64]
    share: float
    """The share of all units that was drawn. It is under 1 only for large regions or many dates."""

    @property
    def gained(self) -> NDArray[np.bool_]:
        return self.inflow_ha > 0

    def take(self, rows: NDArray[Any]) -> "Sample":
        indicators, inflow_ha = self.indicators.take(rows), self.inflow_ha[rows]
        return Sample(indicators, self.unit[rows], self.period[rows], inflow_ha, self.share)


def draw_sample(dataset: InflowDataset, seed: int, all_units: bool = False) -> Sample:
    """A model that reads windows of units needs `all_units`."""
    land, units, periods = dataset.land, dataset.units, dataset.periods
    values_per_row = 5 * len(land.legend) + 4 * len(land.drivers) + 2 * len(dataset.declared) + 16
    max_units = min(MAX_ROWS, MAX_VALUES / values_per_row) / len(periods)
    share = 1 if all_units else min(1, max_units / int(units.mapped.sum()))
    key = make_key(seed, Purpose.RESERVE_SAMPLE)

    def draw(tile: Tile) -> list[Sample]:
        unit_tile, numbers = UnitTile(dataset, tile), tile.cell_numbers(units.shape[1]).ravel()
        drawn, parts = unit_tile.mapped & (uniforms(key, numbers) < share), []
        for period, years in enumerate(periods if drawn.any() else ()):
            inflow, indicators = unit_tile.inflow_ha(years), unit_tile.indicators(years[0])
            whole = Sample(indicators, numbers, np.full(len(numbers), period), inflow, share)
            parts.append(whole.take(drawn & ~np.isnan(inflow)))
        return parts

    label = Message("reserve.data.summarising")
    parts = [part for of_tile in map_unit_tiles(draw, dataset, label) for part in of_tile]
    sample = Sample(
        Indicators.join([part.indicators for part in parts]),
        np.concatenate([part.unit for part in parts]),
        np.concatenate([part.period for part in parts]),
        np.concatenate([part.inflow_ha for part in parts]),
        share,
    )
    del parts
    return sample.take(np.lexsort((sample.unit, sample.period)))
