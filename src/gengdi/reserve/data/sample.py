"""The units that the reserve model learns from and is tested on, with their inflow."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.reserve.data.dataset import Subject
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
    """Of all units. Less than 1 only for large regions or many dates."""

    @property
    def gained(self) -> NDArray[np.bool_]:
        return self.inflow_ha > 0

    def take(self, rows: NDArray[Any]) -> "Sample":
        return Sample(
            self.indicators.take(rows),
            self.unit[rows],
            self.period[rows],
            self.inflow_ha[rows],
            self.share,
        )


def draw_sample(subject: Subject, seed: int, whole: bool = False) -> Sample:
    """A model that looks at windows needs the `whole` map."""
    land, units, periods = subject.land, subject.units, subject.periods
    width = 5 * len(land.legend) + 4 * len(land.drivers) + 2 * len(subject.declared) + 16
    most = min(MAX_ROWS, MAX_VALUES / width) / len(periods)
    share = 1 if whole else min(1, most / int(units.mapped.sum()))

    def draw(tile: Tile) -> list[Sample]:
        own, numbers = UnitTile(subject, tile), tile.cell_numbers(units.shape[1]).ravel()
        drawn = own.mapped & (uniforms(make_key(seed, Purpose.RESERVE_SAMPLE), numbers) < share)
        parts = []
        for period, years in enumerate(periods if drawn.any() else ()):
            inflow = own.inflow_ha(years)
            every = Sample(
                own.indicators(years[0]), numbers, np.full(len(numbers), period), inflow, share
            )
            parts.append(every.take(drawn & ~np.isnan(inflow)))
        return parts

    parts = [p for own in map_unit_tiles(draw, subject, "Summarising indicators") for p in own]
    sample = Sample(
        Indicators.join([part.indicators for part in parts]),
        np.concatenate([part.unit for part in parts]),
        np.concatenate([part.period for part in parts]),
        np.concatenate([part.inflow_ha for part in parts]),
        share,
    )
    del parts
    return sample.take(np.lexsort((sample.unit, sample.period)))
