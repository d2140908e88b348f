"""Many runs of a scenario: each cell's chance of change, and limits on each zone's loss."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.geo.land import ClassMap, Land, keep
from gengdi.geo.tally import tally
from gengdi.geo.tiles import map_runs
from gengdi.geo.zones import Zones
from gengdi.learn.keyed import Purpose, make_key
from gengdi.learn.scores import limits_of


def _unpacked(packed: NDArray[np.uint8], land: Land) -> NDArray[np.uint8]:
    return np.frombuffer(zlib.decompress(packed.data), np.uint8).reshape(land.shape)


@dataclass(frozen=True)
class Ensemble:
    runs: int
    spread: float
    """Of the errors of suitability; 0 where no test could measure them."""
    changes: dict[int, NDArray[np.uint16]]
    """Per year, the runs in which each cell changed."""
    losses: pd.DataFrame
    packed: dict[int, list[NDArray[np.uint8]]]
    """Per year, each run's difference from the last map, compressed."""
    has_limits: bool = True

    def without_limits(self) -> "Ensemble":
        """Where demand fixes a zone's loss, or no test set the spread, runs agree by design."""
        blanks = dict.fromkeys(self.losses.columns[-2:], np.nan)
        return replace(self, losses=self.losses.assign(**blanks), has_limits=False)

    def maps(self, year: int, land: Land) -> Iterator[ClassMap]:
        for own in self.packed[year]:
            yield land.last ^ _unpacked(own, land)

    def chances(self, year: int, land: Land) -> NDArray[np.float32]:
        return np.where(land.mapped, self.changes[year] / np.float32(self.runs), np.float32(np.nan))


def losses_by_zone(land: Land, zones: Zones, end: ClassMap) -> NDArray[np.float64]:
    """Per zone, of cropland if there is any and else of each class. In cells, without a scale."""
    cropland = land.legend.having("cropland")
    before, after = (cropland[own] if cropland.any() else own for own in (land.last, end))
    lost = keep(land.last, before != after)
    areas = tally(
        lambda tile: [zones.index[tile.window], lost[tile.window]],
        [len(zones.names), len(land.legend)],
        land.shape,
        land.ground.areas_ha if land.ground.has_scale else None,
    )
    return areas @ cropland[: len(land.legend), None] if cropland.any() else areas


def run_ensemble(
    land: Land,
    zones: Zones,
    simulated: Mapping[int, ClassMap],
    simulate: Callable[[int, float], Mapping[int, ClassMap]],
    runs: int,
    spread: float,
    seed: int,
) -> Ensemble:
    """`simulate` takes a seed and a spread. `simulated` is the scenario's own run, without one."""
    changes = {year: np.zeros(land.shape, np.uint16) for year in simulated}

    def run(number: int) -> dict[int, tuple[NDArray[np.uint8], NDArray[np.float64]]]:
        ends = simulate(int(make_key(seed, Purpose.ENSEMBLE, number)), spread)
        return {
            year: (
                np.frombuffer(zlib.compress((end ^ land.last).data, 1), np.uint8),
                losses_by_zone(land, zones, end),
            )
            for year, end in ends.items()
        }

    def count(_: int, found: dict[int, Any]) -> dict[int, Any]:
        for year, (own, _losses) in found.items():
            changes[year] += _unpacked(own, land) > 0
        return found

    found = map_runs(run, range(runs), "Running the ensemble", count)
    packed, losses = ({year: [own[year][i] for own in found] for year in simulated} for i in (0, 1))
    names = ["cropland"] if "cropland" in land.legend.roles else land.legend.names
    rows = pd.MultiIndex.from_product([list(simulated), zones.names, names])
    every = np.hstack([np.reshape(own, (runs, -1)) for own in losses.values()])
    lower, upper = limits_of(every)
    own = np.ravel([losses_by_zone(land, zones, end) for end in simulated.values()])
    columns = {"lost": own, "mean": every.mean(axis=0), "lower": lower, "upper": upper}
    table = pd.DataFrame(columns, rows).add_suffix("_ha" if land.ground.has_scale else "_cells")
    table = table.reset_index(names=["year", "zone", "class"])
    return Ensemble(runs, spread, changes, table, packed)
