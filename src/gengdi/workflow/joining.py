"""The other steps' results, in the form that the balance takes."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from gengdi.balance.account import Hindsight, Outlook
from gengdi.balance.cover import Classes, Soil, SoilGrades
from gengdi.balance.result import Basis
from gengdi.change.backtest import obstacle_to_backtest
from gengdi.change.limits import accounts_of, loss_and_gain
from gengdi.change.result import Forecast
from gengdi.change.scenario import Scenario
from gengdi.crops.census import Census
from gengdi.geo.grid import Grid
from gengdi.geo.land import Land
from gengdi.geo.legend import NO_CLASS
from gengdi.geo.overlay import Overlay
from gengdi.learn.draws import Draws
from gengdi.reserve.potential import Potential
from gengdi.soil.survey import Survey


def _basis(scenario: Scenario, land: Land) -> Basis:
    cropland, restrictions = accounts_of(land.legend)["cropland"], {}
    if scenario.rules.bans and scenario.settings.allocation == "cars":
        for year, flows in scenario.flows.items():
            both = flows, scenario.stage_of(year).unrestricted_flows
            restricted, free = (loss_and_gain(each, cropland)[0] for each in both)
            restrictions[year] = "lessen" if restricted < free else "raise"
            if abs(restricted - free) <= 0.01 * free:
                restrictions[year] = "move"
    obstacle = obstacle_to_backtest(land, scenario)
    return Basis(scenario.settings.has_demand_table, restrictions, obstacle)


def outlooks_of(change: Forecast, scenarios: Sequence[Scenario]) -> list[Outlook]:
    legend = change.land.legend

    def draws(scenario: Scenario, year: int) -> Draws:
        end = change.simulated[scenario.name][year]
        return change.uncertainty.draws(scenario, year, end)["cropland"]

    return [
        Outlook(
            scenario.name,
            change.simulated[scenario.name],
            scenario.permissions.closed_to(legend.roles["cropland"]),
            partial(draws, scenario),
            scenario.planned,
            _basis(scenario, change.land),
        )
        for scenario in scenarios
    ]


def hindsight_of(change: Forecast, reserve: Potential | None) -> Hindsight:
    # With `persistent`, the reserve's test is of an earlier period.
    is_last = reserve and reserve.subject.last_period == change.land.periods[-1]
    scores = reserve.held_out_on_pixels if reserve and is_last else None
    return Hindsight(change.uncertainty.backtest, scores)


def crops_on(grid: Grid, crops: Census) -> Classes:
    legend, found = crops.mapper.legend, crops.classes
    keys = pd.DataFrame({"code": legend.codes, "crop": legend.names})
    return Classes(Overlay(found.grid, found.cells, NO_CLASS, grid), keys)


def soil_on(grid: Grid, soil: Survey) -> Soil:
    assert soil.maps
    plan, graded = soil.plan, None
    values = Overlay(plan.area.grid, soil.maps.layers["prediction"], np.nan, grid)
    if plan.grades:
        numbers = range(1, len(plan.grades.ranges) + 1)
        keys = pd.DataFrame({"grade": numbers, "range": plan.grades.ranges}, numbers)
        std = Overlay(plan.area.grid, soil.maps.layers["std"], np.nan, grid)
        probabilities = partial(soil.maps.errors.grade_probabilities, plan.grades.thresholds)
        graded = SoilGrades(values, std, probabilities, keys)
    return Soil(plan.title + plan.unit_suffix, values, graded)
