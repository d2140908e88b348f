"""The last observed period's amounts per zone, as the maps before it would have forecast them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from gengdi.change.allocation.cars import Neighbourhood
from gengdi.change.allocation.parts import zone_regions
from gengdi.change.allocation.period import Trial
from gengdi.change.demand.history import projected_flows
from gengdi.change.demand.zone_split import ZoneSplit
from gengdi.change.scenarios.scenario import Scenario
from gengdi.land.flows.permissions import Permissions
from gengdi.land.flows.projection import Projection
from gengdi.land.maps import Land

Obstacle = Literal["two_maps", "given_model", "own_automaton", "surveys"]


def obstacle_to_backtest(land: Land, scenario: Scenario) -> Obstacle | None:
    if scenario.model.is_saved or scenario.probabilities:
        return "given_model"
    if scenario.settings.allocation != "cars":
        return "own_automaton"
    if len(land.maps) < 3:
        return "two_maps"
    has_trend = Projection(land.until(land.years[-2])).is_possible
    return None if has_trend and land.years[-1] not in land.survey_breaks else "surveys"


@dataclass(frozen=True)
class Method:
    """How a scenario comes to its zones' amounts, without its plans and restrictions."""

    projection: str
    by_zone: bool
    zone_quotas: bool

    @classmethod
    def of(cls, scenario: Scenario) -> "Method":
        settings = scenario.settings
        by_zone = scenario.is_by_zone and not settings.has_demand_table
        return cls(settings.projection, by_zone, settings.zone_quotas)


def backtest_flows(
    split: ZoneSplit, year: int, method: Method, neighbourhood: Neighbourhood, seed: int
) -> NDArray[np.int64]:
    """Cells by zone, source and target. `split` knows only the maps before that year."""
    past, zones = split.projection.land, split.zones
    everything = np.ones((len(past.legend),) * 2, bool)
    if method.by_zone:
        table = past.cells_by_zone(zones, past.last, past.last)
        for zone, region in enumerate(zone_regions(past, zones)):
            if region.land.mapped.any():
                table[zone] = projected_flows(Projection(region.land), method.projection, year)
        return table
    flows = projected_flows(split.projection, method.projection, year)
    if not past.is_divided_by(zones):
        return np.array([flows, np.zeros_like(flows)])
    permissions = Permissions.of(past.last, everything)
    if not method.zone_quotas:
        end = Trial(past.last, permissions, flows, neighbourhood, seed).simulate(split.usual)
        return past.cells_by_zone(zones, past.last, end)
    amounts = split.amounts(split.usual, permissions, flows, year)
    return amounts.per_zone(amounts.quotas(flows))
