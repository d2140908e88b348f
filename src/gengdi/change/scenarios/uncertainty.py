"""The distribution of each scenario's losses and gains, from which all limits are taken."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.change.demand.forecast_errors import (
    Errors,
    Given,
    accounts_of,
    convertible,
    loss_and_gain,
)
from gengdi.change.scenarios.scenario import Scenario
from gengdi.geo.zones import Zones
from gengdi.land.flows.projection import Projection
from gengdi.land.maps import ClassMap
from gengdi.learn.draws import Draws
from gengdi.runtime.rng import Purpose

MIN_DRAWS, MAX_DRAWS = 400, 4000
MAX_VALUES = 2_000_000  # Draws x zones, which bounds the memory.


def given_by(scenario: Scenario) -> Given:
    if not scenario.settings.has_demand_table:
        return "nothing"
    return "zones" if scenario.is_by_zone else "region"


@dataclass(frozen=True)
class Uncertainty:
    projection: Projection
    zones: Zones
    backtest: NDArray[np.int64] | None
    """The last period's forecast, by zone, source and target."""
    seed: int
    _measured: dict[Any, dict[str, Errors]] = field(default_factory=dict, repr=False)

    @cached_property
    def _observed(self) -> NDArray[np.int64]:
        """What the backtest was to forecast."""
        land = self.projection.land
        return land.cells_by_zone(self.zones, land.maps[land.years[-2]], land.last)

    def _measure(self, method: str, year: int) -> dict[str, Errors]:
        land, found = self.projection.land, {}
        for name, inside in accounts_of(land.legend).items():
            found[name] = Errors().with_past(self.projection, method, year, inside)
            if self.backtest is not None:
                amounts = (
                    loss_and_gain(flows, inside) for flows in (self.backtest, self._observed)
                )
                found[name] = found[name].with_backtest(*amounts)
        return found

    def errors(self, scenario: Scenario, year: int) -> dict[str, Errors]:
        """For cropland, or without it for each class."""
        if (key := (scenario.settings.projection, year)) not in self._measured:
            self._measured[key] = self._measure(*key)
        given = given_by(scenario)
        return {name: replace(each, given=given) for name, each in self._measured[key].items()}

    def draws(self, scenario: Scenario, year: int, end: ClassMap) -> dict[str, Draws]:
        land, zones, stage = self.projection.land, self.zones, scenario.stage_of(year)
        # What a plan requires is certain, so only the rest varies.
        flows = land.cells_by_zone(zones, stage.start, end)
        groups = stage.permissions.cells_by_zone(zones.index, len(zones.names))
        count = int(np.clip(MAX_VALUES // len(flows), MIN_DRAWS, MAX_DRAWS))
        errors, found = self.errors(scenario, year), {}
        for name, inside in accounts_of(land.legend).items():
            expected = loss_and_gain(flows, inside)
            most = convertible(groups, stage.permissions, inside)
            rng = np.random.default_rng([self.seed, Purpose.LIMITS])
            drawn = errors[name].draw(expected, most, rng, count)
            loss, gain = drawn / np.maximum(expected, 1)[:, None]
            unforeseen = drawn[0] * (expected[0] == 0) / np.maximum(flows.sum(axis=2) @ inside, 1)
            found[name] = Draws(loss[:, :-1], gain[:, :-1], unforeseen[:, :-1])
        return found
