"""What the reserve step returns, and the tables that follow from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.core.arrays import Floats
from gengdi.core.text import as_label
from gengdi.geo.io.write import to_data_array
from gengdi.geo.tally import tally
from gengdi.geo.zones import Zones
from gengdi.land.screen.rules import Screen
from gengdi.reserve.data.dataset import Subject
from gengdi.reserve.data.units import OnPixels, Units
from gengdi.reserve.level import Level, over_periods
from gengdi.reserve.mapping import Mapped
from gengdi.reserve.models.base import Factor
from gengdi.reserve.saved import Learned
from gengdi.reserve.settings import ReserveSettings
from gengdi.reserve.validation import InflowScores, Repeated
from gengdi.runtime.tiles import Tile, map_tiles
from gengdi.step import Result

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Tests:
    blocks: InflowScores
    next_period: InflowScores | None
    """Needs three maps."""
    random_splits: dict[str, Repeated]
    seconds: float
    next_period_chances: NDArray[np.float32] | None = None
    """Per unit, as that test predicted them; NaN for those that it left out."""


@dataclass(frozen=True, repr=False)
class ReserveResult(Result):
    """Its chances are for a period after the last map as long as the last one learned from."""

    subject: Subject
    settings: ReserveSettings
    zoning: Zones
    learned: Learned
    tests: dict[str, Tests]
    """By model. A saved one has none, as it may have seen any of the maps."""
    buffer: int
    mapped: Mapped
    level: Level
    screen: Screen
    min_probability: float
    """The five-year score from which eligible land is reserve."""

    @property
    def model(self) -> str:
        return self.learned.name

    @property
    def units(self) -> Units:
        return self.subject.units

    @property
    def chances(self) -> NDArray[np.float32]:
        return self.mapped.chances

    @cached_property
    def score(self) -> NDArray[np.float32]:
        """The chance of any inflow on one time scale, however the maps are spaced."""
        return over_periods(self.chances, self.level.score_periods)

    @cached_property
    def _modelled_shares(self) -> OnPixels:
        """A unit's expected inflow is spread over its open land."""
        return OnPixels(self.units, self.mapped.expected_ha / self.mapped.open_ha.clip(1e-9))

    def _modelled_ha(self, tile: Tile) -> Floats:
        land = self.subject.land
        is_open = ~land.legend.having("cropland")[land.last[tile.window]]
        shares = np.nan_to_num(self._modelled_shares[tile.window])
        return shares * is_open * land.metrics.areas_ha(tile)

    @cached_property
    def _modelled_by_zone_ha(self) -> Floats:
        sizes, shape = [len(self.zoning.names) + 1], self.subject.land.shape
        return tally(lambda tile: [self.zoning.with_outside(tile)], sizes, shape, self._modelled_ha)

    @cached_property
    def _factors(self) -> Floats:
        """Per zone and for the land outside them, what brings the model's inflow to the level."""
        modelled, wanted = self._modelled_by_zone_ha, self.level.inflow_ha
        if wanted is None:
            return np.ones(len(modelled))
        whole = modelled if np.ndim(wanted) else np.full(len(modelled), modelled.sum())
        return wanted / np.maximum(whole, 1e-30)

    @cached_property
    def expected_ha(self) -> NDArray[np.float32]:
        """Per unit, in the `level.years` after the last map."""
        if not np.ptp(self._factors):
            return self.mapped.expected_ha * np.float32(self._factors[0])
        sums = np.zeros(self.mapped.expected_ha.size)

        def add(tile: Tile) -> None:
            numbers = self.units.of_pixel[tile.window]
            hectares = self._modelled_ha(tile) * self._factors[self.zoning.with_outside(tile)]
            np.add.at(sums, numbers[hectares > 0], hectares[hectares > 0])

        map_tiles(add, self.subject.land.shape, max_threads=1)
        return np.where(self.units.mapped, sums.reshape(self.units.shape), np.nan).astype("f4")

    @property
    def blocks(self) -> InflowScores:
        return self.tests[self.model].blocks

    @property
    def next_period(self) -> InflowScores | None:
        return self.tests[self.model].next_period

    @property
    def strictest_test(self) -> InflowScores:
        return self.next_period or self.blocks

    @property
    def total_expected_ha(self) -> float:
        return float(np.nansum(self.expected_ha, dtype=np.float64))

    @property
    def on_pixels(self) -> OnPixels:
        return OnPixels(self.units, self.chances)

    @property
    def score_on_pixels(self) -> OnPixels:
        return OnPixels(self.units, self.score)

    @property
    def held_out_on_pixels(self) -> OnPixels | None:
        """The chances that the maps before the last period gave for that period."""
        chances = self.tests[self.model].next_period_chances if self.tests else None
        return None if chances is None else OnPixels(self.units, chances)

    def probability(self) -> "xr.DataArray":
        return to_data_array(self.chances, self.units.grid, np.nan, "probability")

    def expected_inflow(self) -> "xr.DataArray":
        return to_data_array(self.expected_ha, self.units.grid, np.nan, "expected_inflow_ha")

    @property
    def histogram(self) -> list[int]:
        """The units in each tenth of probability."""
        return np.histogram(self.chances[self.units.mapped], 10, (0, 1))[0].tolist()

    @property
    def suitable(self) -> NDArray[np.bool_]:
        return self.chances >= self.settings.suitable

    @cached_property
    def _keys(self) -> dict[str, NDArray[Any]]:
        return self.units.keys(np.flatnonzero(self.units.mapped))

    @property
    def cells(self) -> pd.DataFrame:
        at = self.units.mapped
        return pd.DataFrame(
            self._keys
            | {
                "probability": self.chances[at],
                "suitable": self.suitable[at].astype(int),
                "expected_inflow_ha": self.expected_ha[at],
                "open_ha": self.mapped.open_ha[at],
                "probability_5_years": self.score[at],
            }
            | self.screen.by_unit(self.units.of_pixel, np.flatnonzero(at))
        )

    @property
    def indicators(self) -> pd.DataFrame:
        """The drivers and the declared indicators. It holds no outcome, so it can be read back."""
        columns: list[tuple[str, Any]] = [*self._keys.items()]
        for own in self.subject.land.drivers:
            columns.append((own.name, _column(self.mapped.drivers[own.name], own.categorical)))
        for each in self.subject.declared:
            values = each.values[self.units.mapped]
            columns.append((each.name, _column(values, each.categorical, each.labels)))
        return pd.concat([pd.Series(values, name=name) for name, values in columns], axis=1)

    @cached_property
    def _suitable_ha(self) -> NDArray[np.float64]:
        """Per zone, with a last one for all land outside them, and class."""
        land, count = self.subject.land, len(self.zoning.names)

        def categories(tile: Tile) -> list[NDArray[Any]]:
            at = tile.window
            low = ~(self.on_pixels[at] >= self.settings.suitable)
            return [self.zoning.with_outside(tile), land.last[at], low]

        return tally(
            categories, [count + 1, len(land.legend), 1], land.shape, land.metrics.areas_ha
        )[..., 0]

    @property
    def suitable_land_use(self) -> pd.DataFrame:
        legend, areas = self.subject.land.legend, self._suitable_ha.sum(axis=0)
        columns = {"code": legend.codes, "class": legend.names, "area_ha": areas}
        return pd.DataFrame(columns | {"share": areas / (areas.sum() or 1)})

    @cached_property
    def zones(self) -> pd.DataFrame:
        """Grade 1 is the highest."""
        land, grades = self.subject.land, self.settings.grades
        cropland = land.legend.having("cropland")
        expected = (self._modelled_by_zone_ha * self._factors)[:-1]
        below_top = (expected.max() - expected) / (np.ptp(expected) or 1)
        return pd.DataFrame(
            {
                "zone": self.zoning.names,
                "expected_inflow_ha": expected,
                "grade": np.minimum(below_top * grades, grades - 1).astype(int) + 1,
                "suitable_open_ha": self._suitable_ha[:-1] @ ~cropland[: len(land.legend)],
            }
        )

    @property
    def importance(self) -> dict[Factor, float]:
        return self.mapped.importance

    @property
    def top_cells(self) -> pd.DataFrame:
        """The likeliest units, with what each factor adds to their log-odds."""
        numbers = np.array(list(self.mapped.top), np.intp)
        first = pd.DataFrame(self.units.keys(numbers) | {"probability": self.chances.take(numbers)})
        effects = [[own[factor] for factor in self.importance] for own in self.mapped.top.values()]
        names = [factor.name for factor in self.importance]
        return pd.concat([first, pd.DataFrame(effects, columns=names)], axis=1)

    @property
    def scores(self) -> pd.DataFrame:
        """One row per model and test."""
        rows: list[dict[str, Any]] = []
        for model, tests in self.tests.items():
            for name, own in {"blocks": tests.blocks, "next_period": tests.next_period}.items():
                if own:
                    numbers = {
                        key: value for key, value in vars(own).items() if key != "reliability"
                    }
                    rows.append({"model": model, "test": name} | numbers)
            for name, f1 in tests.random_splits.items():
                limits = {
                    "f1_lower": f1.lower,
                    "f1_upper": f1.upper,
                    "all_positive_f1": f1.all_positive,
                }
                rows.append({"model": model, "test": f"random_{name}", "f1": f1.mean} | limits)
        return pd.DataFrame(rows)


def _column(values: NDArray[np.float64], categorical: bool, labels: tuple[str, ...] = ()) -> Any:
    """Categories are text, so that they are not read back as amounts."""
    if not categorical:
        return values
    positions, codes = pd.factorize(values)
    texts = [labels[int(own)] if labels else as_label(own) for own in codes]
    texts = [f"code {own}" if own.lstrip("-")[:1].isdecimal() else own for own in texts]
    return np.array([*texts, ""])[positions]
