"""The area account: cropland lost, gained and in reserve, per zone, scenario and year."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.balance.screen import Screen
from gengdi.geo.grid import Grid
from gengdi.geo.land import ClassMap, Land
from gengdi.geo.tally import tally
from gengdi.geo.tiles import Cells, Tile
from gengdi.geo.write import to_geo_frame
from gengdi.geo.zones import NO_ZONE, Zones


@dataclass(frozen=True)
class Outlook:
    """What the account needs of a scenario."""

    name: str
    maps: Mapping[int, ClassMap]
    closed: NDArray[np.bool_]
    """The cells that the scenario does not let become cropland."""


@dataclass(frozen=True)
class Account:
    table: pd.DataFrame
    """One row per zone, scenario and year."""
    lost_to: pd.DataFrame
    """The same rows' loss, by the class that takes the land."""
    past: pd.DataFrame
    """One row per zone and observed period."""
    zones: Zones
    grid: Grid
    screen: Screen
    min_probability: float
    cropland_outside_zones_ha: float

    @property
    def totals(self) -> pd.DataFrame:
        """Over all zones. A gap is not closed by another zone's surplus, so gaps add up."""
        return self.table.drop(columns="zone").groupby(["scenario", "year"], sort=False).sum()

    def on_map(self) -> pd.DataFrame:
        """`table` as a GeoDataFrame, with each zone's polygons."""
        outlines = self.zones.outlines(self.grid)
        return to_geo_frame(self.table, [outlines[name] for name in self.table["zone"]], self.grid)


def _areas(land: Land, zones: Zones, start: ClassMap, end: ClassMap) -> NDArray[np.float64]:
    """Hectares per zone, by whether they were cropland at the start, and by class at the end."""
    classes = len(land.legend)
    was_cropland = np.where(np.arange(256) < classes, land.legend.having("cropland"), 2)
    return tally(
        lambda tile: [zones.index[tile.window], was_cropland[start[tile.window]], end[tile.window]],
        [len(zones.names), 2, classes],
        land.shape,
        land.ground.areas_ha,
    )


def _movements(areas: NDArray[np.float64], cropland: NDArray[np.bool_]) -> dict[str, NDArray[Any]]:
    start = areas[:, 1].sum(axis=1)
    lost, gained = areas[:, 1, ~cropland].sum(axis=1), areas[:, 0, cropland].sum(axis=1)
    return {
        "cropland_ha": start,
        "lost_ha": lost,
        "gained_ha": gained,
        "net_ha": gained - lost,
        "end_cropland_ha": areas[:, :, cropland].sum(axis=(1, 2)),
    }


def keep_account(
    land: Land,
    zones: Zones,
    outlooks: Sequence[Outlook],
    chances: Cells,
    screen: Screen,
    min_probability: float,
) -> Account:
    legend = land.legend
    is_cropland = legend.having("cropland")
    cropland = is_cropland[: len(legend)]

    def available(outlook: Outlook, end: ClassMap) -> NDArray[np.float64]:
        """Per zone, eligible hectares that the scenario leaves alone: unlikely, and likely."""

        def categories(tile: Tile) -> list[NDArray[Any]]:
            at = tile.window
            free = screen.eligible[at] & ~outlook.closed[at] & (end[at] == land.last[at])
            return [zones.index[at], np.where(free, chances[at] >= min_probability, 2)]

        return tally(categories, [len(zones.names), 2], land.shape, land.ground.areas_ha)

    rows, losses = [], []
    for outlook in outlooks:
        for year, end in outlook.maps.items():
            keys = {"zone": zones.names, "scenario": outlook.name, "year": year}
            areas, eligible = _areas(land, zones, land.last, end), available(outlook, end)
            moved = _movements(areas, cropland)
            margin = moved["net_ha"] + eligible[:, 1]
            reserve = {
                "reserve_ha": eligible[:, 1],
                "eligible_ha": eligible.sum(axis=1),
                "gap_ha": np.maximum(-margin, 0),
                "surplus_ha": np.maximum(margin, 0),
            }
            rows.append(pd.DataFrame(keys | moved | reserve))
            for k in np.flatnonzero(~cropland):
                taker = {"to_code": legend.codes[k], "to_class": legend.names[k]}
                losses.append(pd.DataFrame(keys | taker | {"lost_ha": areas[:, 1, k]}))

    past = [
        pd.DataFrame(
            {"zone": zones.names, "from_year": start, "year": end}
            | _movements(_areas(land, zones, land.maps[start], land.maps[end]), cropland)
        )
        for start, end in land.periods
    ]
    outside = tally(
        lambda tile: [is_cropland[land.last[tile.window]] & (zones.index[tile.window] == NO_ZONE)],
        [2],
        land.shape,
        land.ground.areas_ha,
    )
    return Account(
        pd.concat(rows, ignore_index=True),
        pd.concat(losses, ignore_index=True),
        pd.concat(past, ignore_index=True),
        zones,
        land.grid,
        screen,
        min_probability,
        float(outside[1]),
    )
