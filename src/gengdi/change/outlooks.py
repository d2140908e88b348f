"""The forecast, in the form that later steps take."""

from collections.abc import Sequence
from functools import partial

from gengdi.change.demand.forecast_errors import accounts_of, loss_and_gain
from gengdi.change.result import ChangeResult
from gengdi.change.scenarios.scenario import Scenario
from gengdi.change.validation.backtest import obstacle_to_backtest
from gengdi.land.exchange import Basis, Forecast, ScenarioForecast
from gengdi.land.maps import Land
from gengdi.learn.draws import Draws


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


def _of_cropland(change: ChangeResult, scenarios: Sequence[Scenario]) -> list[ScenarioForecast]:
    legend = change.land.legend

    def draws(scenario: Scenario, year: int) -> Draws:
        end = change.simulated[scenario.name][year]
        return change.uncertainty.draws(scenario, year, end)["cropland"]

    return [
        ScenarioForecast(
            scenario.name,
            change.simulated[scenario.name],
            scenario.permissions.closed_to(legend.roles["cropland"]),
            partial(draws, scenario),
            scenario.planned,
            _basis(scenario, change.land),
        )
        for scenario in scenarios
    ]


def share_forecast(change: ChangeResult, scenarios: Sequence[Scenario]) -> Forecast:
    uncertainty, of_cropland = change.uncertainty, partial(_of_cropland, change, scenarios)
    return Forecast(change.simulated, uncertainty.projection, uncertainty.backtest, of_cropland)
