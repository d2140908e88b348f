"""Many runs of a scenario, which give each cell's chance of change."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.core.arrays import Floats
from gengdi.geo.legend import NO_CLASS
from gengdi.geo.tally import tally
from gengdi.geo.zones import Zones
from gengdi.land.maps import ClassMap, Land, keep
from gengdi.learn.draws import Draws
from gengdi.learn.scores import limits_of
from gengdi.runtime.rng import Purpose, make_key
from gengdi.runtime.tiles import map_runs


@dataclass(frozen=True)
class Ensemble:
    runs: int
    spread: float
    """Of the errors of suitability; 0 where no test could measure them."""
    changes: dict[int, NDArray[np.uint16]]
    """Per year, the runs in which each cell changed."""
    losses: pd.DataFrame
    draws_amounts: bool = False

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
        land.metrics.areas_ha if land.metrics.has_scale else None,
    )
    return areas @ cropland[: len(land.legend), None] if cropland.any() else areas


def run_ensemble(
    land: Land,
    zones: Zones,
    simulated: Mapping[int, ClassMap],
    simulate: Callable[[int, float], Mapping[int, ClassMap]],
    draws: Callable[[int, ClassMap], Mapping[str, Draws]],
    planned: Mapping[int, ClassMap],
    runs: int,
    spread: float,
    seed: int,
) -> Ensemble:
    """`simulate` takes a seed and a spread. `simulated` is the scenario's own run, without one.

    The limits are not those of the few runs, but of the distribution that they are drawn from.
    `planned` has each year's last map with what is required by then.
    """
    changes = {year: np.zeros(land.shape, np.uint16) for year in simulated}

    def run(number: int) -> dict[int, tuple[NDArray[np.uint8], Floats]]:
        ends = simulate(int(make_key(seed, Purpose.ENSEMBLE, number)), spread)
        return {
            year: (np.packbits(end != land.last), losses_by_zone(land, zones, end))
            for year, end in ends.items()
        }

    def count(_: int, found: dict[int, tuple[NDArray[np.uint8], Floats]]) -> list[Floats]:
        for year, (bits, _losses) in found.items():
            changes[year] += np.unpackbits(bits, count=land.last.size).reshape(land.shape)
        return [losses for _bits, losses in found.values()]

    mean = np.mean(map_runs(run, range(runs), "Running the ensemble", count), axis=0)
    lost = np.array([losses_by_zone(land, zones, end) for end in simulated.values()])
    stock = losses_by_zone(land, zones, np.full_like(land.last, NO_CLASS))

    def limits(year: int, mapped: Floats) -> Floats:
        required = losses_by_zone(land, zones, planned[year])
        columns = zip(
            draws(year, simulated[year]).values(), mapped.T, required.T, stock.T, strict=True
        )
        return np.stack(
            [limits_of(drawn.lost(*amounts), amounts[0]) for drawn, *amounts in columns], axis=-1
        )

    lower, upper = np.stack([limits(*pair) for pair in zip(simulated, lost, strict=True)], axis=1)
    names = ["cropland"] if "cropland" in land.legend.roles else land.legend.names
    rows = pd.MultiIndex.from_product([list(simulated), zones.names, names])
    columns = {"lost": lost, "mean": mean, "lower": lower, "upper": upper}
    table = pd.DataFrame({name: values.ravel() for name, values in columns.items()}, rows)
    table = table.add_suffix("_ha" if land.metrics.has_scale else "_cells")
    return Ensemble(runs, spread, changes, table.reset_index(names=["year", "zone", "class"]))
