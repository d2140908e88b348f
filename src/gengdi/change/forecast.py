"""The change step: validate, learn from all periods, and simulate each scenario."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from gengdi.change.cars import allocate
from gengdi.change.features import Factor
from gengdi.change.history import transition_table
from gengdi.change.scenario import Scenario
from gengdi.change.settings import BASELINE
from gengdi.change.suitability import Suitability
from gengdi.change.validation import Validation, validate
from gengdi.geo.land import ClassMap, Land
from gengdi.geo.write import to_data_array, with_codes

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class TrainedModel:
    name: str
    validation: Validation
    importance: dict[Factor, float]
    """Shares that add up to 1, largest first."""


@dataclass(frozen=True)
class Forecast:
    land: Land
    models: list[TrainedModel]
    """The baseline's first, then any other that a scenario names."""
    simulated: dict[str, dict[int, ClassMap]]
    """By scenario and year."""
    transitions: pd.DataFrame
    """The observed periods."""
    flows: pd.DataFrame
    """From the last map to each simulated one."""

    @property
    def validation(self) -> Validation:
        return self.models[0].validation

    def map(self, year: int, scenario: str = BASELINE) -> "xr.DataArray":
        """A simulated map in the land maps' own codes."""
        codes, nodata = with_codes(self.simulated[scenario][year], self.land.legend)
        return to_data_array(codes, self.land.grid, nodata, f"{scenario} {year}")


def forecast(land: Land, scenarios: Sequence[Scenario], seed: int) -> Forecast:
    models = []
    simulated: dict[str, dict[int, ClassMap]] = {scenario.name: {} for scenario in scenarios}
    for name in dict.fromkeys(scenario.model.name for scenario in scenarios):
        own = [scenario for scenario in scenarios if scenario.model.name == name]
        validation = validate(land, own[0].model, own[0].neighbourhood, seed)
        suitability = Suitability.learn(land, own[0].model, seed)
        models.append(TrainedModel(name, validation, suitability.importance))
        unsuitability = suitability.next_period()
        for scenario in own:
            latest = None
            for year, flows in scenario.flows.items():
                latest = simulated[scenario.name][year] = allocate(
                    land.last,
                    unsuitability,
                    flows,
                    scenario.permissions,
                    scenario.neighbourhood,
                    seed,
                    head_start=latest,
                    label=f"Simulating {scenario.name}, {year}",
                )
        del unsuitability

    def table(start: ClassMap, end: ClassMap, **first: str | int) -> pd.DataFrame:
        cells, hectares = land.cells(start, end), land.hectares(start, end)
        return transition_table(cells, hectares, land.legend, **first)

    transitions = [
        table(land.maps[a], land.maps[b], from_year=a, to_year=b) for a, b in land.periods
    ]
    flows_made = [
        table(land.last, end, scenario=name, from_year=land.years[-1], to_year=year)
        for name, maps in simulated.items()
        for year, end in maps.items()
    ]
    return Forecast(
        land,
        models,
        simulated,
        pd.concat(transitions, ignore_index=True),
        pd.concat(flows_made, ignore_index=True),
    )
