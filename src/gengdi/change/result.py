"""What the change step returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gengdi.change.allocation.msvm_calibration import Calibration
from gengdi.change.demand.history import transition_table
from gengdi.change.scenarios.ensemble import Ensemble
from gengdi.change.scenarios.uncertainty import Uncertainty
from gengdi.change.suitability.contributions import Contributions, Shares
from gengdi.change.suitability.costs import Growth
from gengdi.change.suitability.interface import Evidence
from gengdi.change.validation.held_out import Validation
from gengdi.change.validation.landscape import landscape_table
from gengdi.change.validation.roc import POINTS
from gengdi.core.errors import InputError
from gengdi.geo.io.write import to_data_array, with_codes
from gengdi.land.maps import ClassMap, Land
from gengdi.land.settings import BASELINE
from gengdi.runtime.tiles import Cells
from gengdi.step import Result

if TYPE_CHECKING:
    import xarray as xr

COMPARISON = (
    *("model", "figure_of_merit", "nearest_class_figure_of_merit", "auc", "kappa"),
    *("overall_accuracy", "seconds"),
)


@dataclass(frozen=True)
class TrainedModel:
    name: str
    validation: Validation | None
    """None for a saved model or given probabilities, which may have seen any of the maps."""
    evidence: Evidence | None
    calibration: Calibration | None

    @property
    def contributions(self) -> Contributions:
        return self.evidence.contributions if self.evidence else Contributions({}, {})

    @property
    def importance(self) -> Shares:
        return self.contributions.overall


@dataclass(frozen=True, repr=False)
class ChangeResult(Result):
    land: Land
    models: list[TrainedModel]
    """The baseline's first, then any other that a scenario names."""
    simulated: dict[str, Mapping[int, ClassMap]]
    """By scenario and year."""
    ensembles: dict[str, Ensemble]
    growth: Growth
    """Of the baseline's model, for the period after the last map, without any plan."""
    influence: dict[str, Cells]
    compared: dict[str, Validation]
    uncertainty: Uncertainty

    @property
    def validation(self) -> Validation | None:
        return self.models[0].validation

    def map(self, year: int, scenario: str = BASELINE) -> "xr.DataArray":
        """A simulated map in the land maps' own codes."""
        codes, nodata = with_codes(self.simulated[scenario][year], self.land.legend)
        return to_data_array(codes, self.land.grid, nodata, f"{scenario} {year}")

    def probability(self, of: str | int) -> "xr.DataArray":
        """Each cell's chance of having a class one period after the last map."""
        found = self.land.legend.find([str(of)])
        if not found:
            raise InputError(f"no land map holds class {of}")
        chances = np.sum([self.growth.of(own)[:, :] for own in found], axis=0)
        return to_data_array(chances, self.land.grid, np.nan, f"probability of {of}")

    def chance_of_change(self, year: int, scenario: str = BASELINE) -> "xr.DataArray":
        """The share of an ensemble's runs in which each cell changed."""
        chances = self.ensembles[scenario].chances(year, self.land)
        return to_data_array(chances, self.land.grid, np.nan, f"chance of change by {year}")

    def _table(self, start: ClassMap, end: ClassMap, **first: Any) -> pd.DataFrame:
        land = self.land
        return transition_table(
            land.cells(start, end), land.hectares(start, end), land.legend, **first
        )

    @cached_property
    def transitions(self) -> pd.DataFrame:
        """The observed periods."""
        maps = self.land.maps
        tables = [
            self._table(maps[a], maps[b], from_year=a, to_year=b) for a, b in self.land.periods
        ]
        return pd.concat(tables, ignore_index=True)

    @cached_property
    def flows(self) -> pd.DataFrame:
        """From the last map to each simulated one."""
        land = self.land
        tables = [
            self._table(land.last, end, scenario=name, from_year=land.years[-1], to_year=year)
            for name, maps in self.simulated.items()
            for year, end in maps.items()
        ]
        return pd.concat(tables, ignore_index=True)

    @cached_property
    def landscape(self) -> pd.DataFrame:
        """The observed maps, with no scenario, and then the simulated ones."""
        named = {"": self.land.maps} | self.simulated
        maps = {(name, year): own for name, dated in named.items() for year, own in dated.items()}
        return landscape_table(maps, self.land).rename(columns={"map": "scenario"})

    @property
    def contributions(self) -> pd.DataFrame:
        legend = self.land.legend
        rows = [
            (model.name, legend.codes[own], legend.names[own], factor.name, share)
            for model in self.models
            for own, shares in model.contributions.by_class.items()
            for factor, share in shares.items()
        ]
        return pd.DataFrame(rows, columns=["model", "code", "class", "factor", "share"])

    @property
    def losses(self) -> pd.DataFrame:
        tables = {name: own.losses for name, own in self.ensembles.items()}
        return pd.concat(tables, names=["scenario"]).reset_index(0).reset_index(drop=True)

    @property
    def comparison(self) -> pd.DataFrame:
        """The models on one held-out test, the best first."""
        rows = [
            {
                "model": name,
                "figure_of_merit": test.scores.simulated.figure_of_merit,
                "nearest_class_figure_of_merit": test.scores.nearest_class.figure_of_merit,
                "auc": test.auc,
                "kappa": test.scores.simulated.kappa,
                "overall_accuracy": test.scores.simulated.overall_accuracy,
                "seconds": round(test.seconds, 1),
            }
            for name, test in self.compared.items()
        ]
        table = pd.DataFrame(rows, columns=COMPARISON)
        return table.sort_values("figure_of_merit", ascending=False, ignore_index=True)

    @property
    def roc(self) -> pd.DataFrame:
        rows = [
            (name, self.land.legend.codes[own], self.land.legend.names[own], curve.area, *point)
            for name, test in self.compared.items()
            for own, curve in test.curves.items()
            for point in zip(np.linspace(0, 1, POINTS), curve.hit_rates, strict=True)
        ]
        columns = ["model", "code", "class", "auc", "false_alarm_rate", "hit_rate"]
        return pd.DataFrame(rows, columns=columns)
