"""How much new cropland the forecast expects, for the reserve to be scaled to."""

import numpy as np

from gengdi.core.arrays import Floats
from gengdi.geo.tally import tally
from gengdi.geo.zones import Zones
from gengdi.land.exchange import Forecast, NetShares
from gengdi.land.flows.fitting import whole_flows
from gengdi.land.flows.projection import Projection
from gengdi.land.maps import ClassMap, Land
from gengdi.land.settings import BASELINE
from gengdi.reserve.data.dataset import Subject
from gengdi.reserve.level import SCORE_YEARS, Level
from gengdi.reserve.settings import ReserveSettings
from gengdi.runtime.tiles import Tile


def _gain_ha(land: Land, start: ClassMap, flows: np.ndarray) -> float:
    """Of flows in cells from that map."""
    cropland = land.legend.having("cropland")[: len(land.legend)]
    cell_ha = land.hectares(start) / np.maximum(land.cells(start), 1)
    return float((flows @ cropland * cell_ha)[~cropland].sum())


def _projected_ha(projection: Projection, year: int) -> float:
    land = projection.land
    flows = projection.to(year, np.ones((len(land.legend),) * 2, bool)).flows
    return _gain_ha(land, land.last, whole_flows(projection.stock, flows.sum(axis=0), flows))


def _simulated_ha(land: Land, zones: Zones, end: ClassMap) -> Floats:
    cropland, count = land.legend.having("cropland"), len(zones.names)

    def categories(tile: Tile) -> list[np.ndarray]:
        at = tile.window
        return [zones.with_outside(tile), cropland[end[at]] & ~cropland[land.last[at]]]

    return tally(categories, [count + 1, 2], land.shape, land.metrics.areas_ha)[:, 1]


def level_of(
    subject: Subject,
    settings: ReserveSettings,
    saved_years: int | None,
    zones: Zones,
    forecast: Forecast | None,
    net_shares: NetShares | None,
) -> Level:
    land, (start, end) = subject.land, subject.last_period
    years = saved_years or end - start
    if settings.level == "last period":
        return Level(years)
    projection = forecast.projection if forecast else Projection(land)
    if settings.inflow or not projection.is_possible:
        return Level(years, score_periods=SCORE_YEARS / years)

    now = land.years[-1]
    learned_ha = _gain_ha(land, land.maps[start], projection.observed((start, end)))
    if years != end - start:  # It is a saved model, of a period that these maps do not have.
        learned_ha = _projected_ha(projection, now + years)
    periods = SCORE_YEARS / years
    if learned_ha:
        periods = _projected_ha(projection, now + SCORE_YEARS) / learned_ha
    if settings.persistent or "min_inflow_m2" in settings.model_fields_set:
        return Level(years, score_periods=periods)  # This inflow is only part of the forecast's.

    held_out = None
    if forecast and forecast.backtest_flows is not None:
        held_out = _gain_ha(land, land.maps[start], forecast.backtest_flows.sum(axis=0))
    elif (earlier := projection.until(start)).is_possible:
        held_out = _projected_ha(earlier, end)
    if not forecast:
        return Level(years, _projected_ha(projection, now + years), periods, held_out)
    year, simulated = next(iter(forecast.simulated[BASELINE].items()))
    gains = _simulated_ha(land, zones, simulated)
    if net_shares:  # The account counts new land without its ridges.
        gains *= net_shares.by_zone()[: len(gains)]
    return Level(year - now, gains, periods, held_out)
