"""What the balance step returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.balance.backtest import Backtest
from gengdi.balance.ledger import Ledger
from gengdi.balance.terms import CAPACITY, KINDS, PADDY, PARTS, Kind
from gengdi.geo.io.write import to_geo_frame
from gengdi.land.exchange import Basis
from gengdi.land.maps import ClassMap
from gengdi.land.screen.rules import Screen
from gengdi.step import Context, Result

ORDER = (
    *("zone", "scenario", "from_year", "year", "cropland_ha", "lost_ha", "gained_ha", "net_ha"),
    *("end_cropland_ha", "reserve_ha", "eligible_ha", "gap_ha", "surplus_ha", "lost_to_built_ha"),
    *("credited_ha", "exchange_ha", "margin_ha", "verdict", "gap_chance"),
    *("lost_lower_ha", "lost_upper_ha", "net_lower_ha", "net_upper_ha"),
    *(own for kind in (PADDY, CAPACITY) for own in (kind.stock, *map(kind.column, PARTS))),
)


def in_order(table: pd.DataFrame) -> pd.DataFrame:
    if "lost_ha" not in table or "cropland_ha" not in table:
        return table
    return table[
        [own for own in ORDER if own in table] + [own for own in table if own not in ORDER]
    ]


class Places(NamedTuple):
    """Cells, counted along the rows."""

    reserve: NDArray[np.intp]
    sites: NDArray[np.intp]


@dataclass(frozen=True, kw_only=True, repr=False)
class BalanceResult(Result):
    ledger: Ledger
    screen: Screen
    table: pd.DataFrame
    """One row per zone, scenario and year."""
    totals: pd.DataFrame
    """Over all zones, by scenario and year."""
    lost_to: pd.DataFrame
    """The loss, by the class that takes the land."""
    past: pd.DataFrame
    """One row per zone and observed period."""
    past_totals: pd.DataFrame
    past_lost_to: pd.DataFrame
    transfers: pd.DataFrame
    sites: pd.DataFrame
    site_shapes: list[Any]
    places: dict[tuple[str, int], Places]
    lost_crops: pd.DataFrame | None = None
    soil_grades: pd.DataFrame | None = None
    soil_title: str
    left_out: list[str]
    """The parts that lack their input."""
    cropland_outside_zones_ha: float
    bases: dict[str, Basis]
    """By scenario."""
    backtest: Backtest | None
    no_reserve: str | None
    """Why the reserve is blank: "roles" or "inflow"."""
    simulated: Mapping[str, Mapping[int, ClassMap]] = field(default_factory=dict)
    context: Context | None = None
    """The run that it belongs to, whose notes and scores the workbook states."""

    @property
    def not_backtested(self) -> str | None:
        """Why there is no backtest, which is the first scenario's."""
        return next(iter(self.bases.values())).untested

    @property
    def kinds(self) -> list[Kind]:
        return [own for own in KINDS if own.stock in self.table]

    def on_map(self) -> pd.DataFrame:
        """`table` as a GeoDataFrame, with each zone's polygons."""
        grid = self.ledger.land.grid
        outlines = self.ledger.zones.outlines(grid)
        return to_geo_frame(self.table, [outlines[name] for name in self.table["zone"]], grid)

    def sites_on_map(self) -> pd.DataFrame:
        """`sites` as a GeoDataFrame."""
        return to_geo_frame(self.sites, self.site_shapes, self.ledger.land.grid)
