"""Opening what the scenarios name: demand tables and layers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.change.allocation.parts import Region, whole_map, zone_regions
from gengdi.change.demand.table import YEAR_COLUMN, read_demand, split_by_zone
from gengdi.change.scenarios.layers import named_layers, read_layers
from gengdi.change.scenarios.scenario import Demand, Scenario, plan_scenario
from gengdi.change.settings import MAX_HORIZON_YEARS, PLANS, ChangeSettings
from gengdi.change.validation.backtest import obstacle_to_backtest
from gengdi.core.errors import InputError, Problems
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.geo.io.layers import layer_name
from gengdi.geo.io.tables.table import Table, read_table
from gengdi.geo.io.write import check_ascii_grid
from gengdi.geo.settings import DriverLayer, Layer
from gengdi.geo.zones import NO_ZONE, Zones
from gengdi.land.exchange import PlannedForecast
from gengdi.land.flows.fitting import adds_up
from gengdi.land.maps import Land
from gengdi.land.reader import Reader
from gengdi.land.settings import BASELINE

Demands = dict[str | None, Demand]
"""By zone, or under None for the whole map."""


def _table_name(settings: ChangeSettings) -> str:
    table = settings.demand_layer
    return layer_name(table, "change.demand") if table else "change.demand"


def _place(name: str) -> str:
    return "change" if name == BASELINE else f"change.scenarios.{name}"


@dataclass(frozen=True)
class ChangePlan:
    land: Land
    zones: Zones
    scenarios: list[Scenario]
    """The baseline first."""


class ChangeInputs:
    def __init__(self, settings: ChangeSettings, read: Reader) -> None:
        """Checks what can be checked without the land maps."""
        self._read, land, problems = read, read.project.land, read.problems
        assert land
        if len(land.maps) < 2:
            problems.add("land.one_map")
        self._demands: dict[str, Demands] = {}
        self.settings, self._problems = settings.per_scenario(), problems
        last_year, self._has_versions = max(land.maps), any(own.year for own in land.drivers)
        self._tables: dict[str, Table] = {}
        self._broken: set[str] = set()
        reported: set[int] = set()
        for name, own in self.settings.items():
            early = {year for year in own.years if year <= last_year}
            late = {year for year in own.years if year > last_year + MAX_HORIZON_YEARS}
            for years, fault in (early, "not"), (late, f"more than {MAX_HORIZON_YEARS} years"):
                if years - reported:
                    problems.add(
                        f"{_place(name)}.years: {listing(sorted(years))} is {fault} after the "
                        f"last land map, of {last_year}"
                    )
            reported |= early | late
            if early or late:
                self._broken.add(name)
            if (table := own.demand_layer) and own.allocation == "cars":
                with problems.collect(_table_name(own)):
                    self._tables[name] = read_table(
                        table.path, YEAR_COLUMN, sheet=table.layer, encoding=table.encoding
                    )
                if name not in self._tables:
                    self._broken.add(name)
        read.files += self._files
        read.needs.classes |= self._classes
        # A planned driver is as good as a later map.
        read.needs.later_layers += [
            layer for _, layer in self.named_layers() if isinstance(layer, DriverLayer)
        ]
        read.needs.requires_slope, read.needs.demand = True, self._read_demands

    @property
    def _files(self) -> list[Path]:
        tables = (each.demand_layer for each in self.settings.values())
        models = [each.trained for each in self.settings.values() if isinstance(each.trained, Path)]
        return [path for table in tables if table for path in table.paths] + models

    @property
    def _classes(self) -> set[str]:
        """The classes that the demand tables and the rules name."""
        named = {header for table in self._tables.values() for header in table.headers}
        for scenario in self.settings.values():
            named |= {*scenario.neighbourhood_weights, *scenario.probabilities, *scenario.allowed}
            named.update(*scenario.allowed.values())
            for rule in (*scenario.restricted, *scenario.encouraged, *scenario.required):
                named.update(rule.sources or (), rule.targets or ())
        return named

    def named_layers(self) -> Iterator[tuple[str, Layer]]:
        for own in self.settings.values():
            yield from named_layers(own)

    def _read_demands(self, land: Land, zones: Zones) -> list[NDArray[Any]]:
        """Returns the rows that are for the whole map."""
        found = self._demands
        for name, table in self._tables.items():
            own = self.settings[name]
            if name not in self._broken:
                with self._problems.collect(_table_name(own)):
                    staged = self._has_versions or any(getattr(own, key) for key in PLANS)
                    between = range(land.years[-1] + 1, own.years[-1]) if staged else ()
                    found[name] = _read_demands(table, own, between, land, zones)
                if name not in found:
                    self._broken.add(name)
        return [cells for demands in found.values() for cells in demands.get(None, {}).values()]

    def plan(self) -> ChangePlan | None:
        land, zones, demands = self._read.land, self._read.zones, self._demands
        store, notes = self._read.store, self._read.notes
        if not (land and zones and land.periods):
            return None
        scenarios = []
        with self._problems.collect("change.ascii"):
            if self.settings[BASELINE].ascii:
                check_ascii_grid(land.grid)
        for name, own in self.settings.items():
            layers, tabled = read_layers(own, land, store, notes), demands.get(name, {})
            by_zone = None not in tabled if tabled else own.demand_by_zone and len(zones.names) > 1
            regions = list(zone_regions(land, zones)) if by_zone else [whole_map(land)]
            if own.allocation != "cars":
                regions = []
            elif by_zone:
                _note_unzoned(name, land, zones, notes)
            pairs, fits = [(region, tabled.get(region.name)) for region in regions], False
            with self._problems.collect(_table_name(own)):
                _check_totals(pairs, _table_name(own), notes)
                fits = True
            if fits and layers and name not in self._broken:
                source = (
                    f" ({_table_name(own)})" if own.demand_layer and own.demand_layer.paths else ""
                )
                with self._problems.collect(_place(name) + source):
                    scenarios.append(plan_scenario(name, own, land, layers, pairs, notes))
        if not scenarios:
            return None
        self._read.exchange.put(PlannedForecast(not obstacle_to_backtest(land, scenarios[0])))
        return ChangePlan(land, zones, scenarios)


def _read_demands(
    table: Table, settings: ChangeSettings, between: Sequence[int], land: Land, zones: Zones
) -> Demands:
    """A plan may turn in one of the years `between`, so their rows count too."""
    last_cells, tables = land.cells(land.last), split_by_zone(table, zones.names)
    if tables is None:
        if settings.demand_by_zone and len(zones.names) > 1:
            raise InputError("`demand_by_zone` needs a column `zone`, and rows for each zone")
        return {None: read_demand(table, settings.years, land.legend, last_cells, between)}
    found: Demands = {}
    problems = Problems()
    for zone, own in tables.items():
        with problems.collect(f"zone {zone}"):
            found[zone] = read_demand(own, settings.years, land.legend, last_cells, between)
    problems.raise_any()
    return found


def _note_unzoned(name: str, land: Land, zones: Zones, notes: Notes) -> None:
    if outside := np.count_nonzero(land.mapped & (zones.index == NO_ZONE)):
        notes.add(
            f"Scenario {name}: demand is met zone by zone, so the {outside:,} cells outside the "
            "zones do not change.",
            f"情景 {name}：需求按分区安排，各分区之外的 {outside:,} 个像元保持不变。",
        )


def _check_totals(demands: list[tuple[Region, Demand | None]], name: str, notes: Notes) -> None:
    problems = []
    for region, demand in demands:
        mapped = int(np.count_nonzero(region.land.mapped))
        of, where = (f" of {region.name}", f"{region.name} ") if region.name else ("", "")
        for year, cells in (demand or {}).items():
            total = round(cells.sum())
            if not adds_up(cells, mapped):
                problems.append(
                    f"the demand{of} for {year} adds up to {total:,} cells, and the last map has "
                    f"{mapped:,}: {abs(total - mapped):,} too {'few' if total < mapped else 'many'}"
                    ". Demand is counted in cells, over all classes"
                )
            elif total != mapped:
                notes.add(
                    f"{name}: the demand{of} for {year} adds up to {total:,} cells and was "
                    f"rescaled to the last map's {mapped:,}.",
                    f"{name}：{where}{year} 年需求合计 {total:,} 个像元，"
                    f"已按比例调整为末期图的 {mapped:,} 个。",
                )
    if problems:
        raise InputError(*problems)
