"""Opening what the scenarios name: demand tables and restricted areas."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gengdi.change.demand import YEAR_COLUMN, adds_up, read_demand
from gengdi.change.history import History
from gengdi.change.scenario import Scenario, plan_scenario
from gengdi.change.settings import BASELINE, ChangeSettings
from gengdi.errors import InputError, Problems, listing
from gengdi.geo.land import Land
from gengdi.geo.table import Table, read_table
from gengdi.geo.zones import NO_ZONE, Zones
from gengdi.notes import Notes
from gengdi.workflow.catalogue import Catalogue

Demand = dict[int, NDArray[np.float64]]


def _table_name(settings: ChangeSettings) -> str:
    return settings.demand.name if isinstance(settings.demand, Path) else "change.demand"


def _place(name: str) -> str:
    return "change" if name == BASELINE else f"change.scenarios.{name}"


class ScenarioInputs:
    def __init__(self, settings: ChangeSettings, last_year: int, problems: Problems) -> None:
        """Checks what can be checked without the land maps."""
        self.settings, self._problems = settings.per_scenario(), problems
        self._tables: dict[str, Table] = {}
        self._broken: set[str] = set()
        reported: set[int] = set()
        for name, own in self.settings.items():
            if early := {year for year in own.years if year <= last_year}:
                self._broken.add(name)
                if early - reported:
                    problems.add(
                        f"{_place(name)}.years: {listing(sorted(early))} is not after the last "
                        f"land map, of {last_year}"
                    )
                reported |= early
            if not isinstance(own.demand, str):
                with problems.collect(_table_name(own)):
                    self._tables[name] = read_table(own.demand, YEAR_COLUMN)
                if name not in self._tables:
                    self._broken.add(name)

    @property
    def files(self) -> list[Path]:
        return [own.demand for own in self.settings.values() if isinstance(own.demand, Path)]

    def demands(self, land: Land) -> dict[str, Demand]:
        found, last_cells = {}, land.cells(land.last)
        for name, table in self._tables.items():
            own = self.settings[name]
            if name not in self._broken:
                with self._problems.collect(_table_name(own)):
                    found[name] = read_demand(table, own.years, land.legend, last_cells)
                if name not in found:
                    self._broken.add(name)
        return found

    def plan(
        self, land: Land, demands: dict[str, Demand], catalogue: Catalogue, notes: Notes
    ) -> list[Scenario]:
        history, scenarios = History.of(land), []
        for name, own in self.settings.items():
            masks = [catalogue.mask(restriction, land) for restriction in own.restricted]
            areas = [mask for mask in masks if mask is not None]
            fits = name not in demands
            with self._problems.collect(_table_name(own)):
                _check_totals(demands.get(name, {}), land, _table_name(own), notes)
                fits = True
            if fits and name not in self._broken and len(areas) == len(masks):
                source = f" ({_table_name(own)})" if isinstance(own.demand, Path) else ""
                with self._problems.collect(_place(name) + source):
                    scenarios.append(
                        plan_scenario(name, own, land, history, areas, demands.get(name), notes)
                    )
        return scenarios


def _check_totals(demand: Demand, land: Land, name: str, notes: Notes) -> None:
    mapped, problems = int(np.count_nonzero(land.mapped)), []
    for year, cells in demand.items():
        total = round(cells.sum())
        if not adds_up(cells, mapped):
            problems.append(
                f"the demand for {year} adds up to {total:,} cells, and the last map has "
                f"{mapped:,}: {abs(total - mapped):,} too {'few' if total < mapped else 'many'}. "
                "Demand is counted in cells, over all classes"
            )
        elif total != mapped:
            notes.add(
                f"{name}: the demand for {year} adds up to {total:,} cells and was rescaled to "
                f"the last map's {mapped:,}.",
                f"{name}：{year} 年需求合计 {total:,} 个像元，"
                f"已按比例调整为末期图的 {mapped:,} 个。",
            )
    if problems:
        raise InputError(*problems)


def area_of_demand(land: Land, zones: Zones, demands: dict[str, Demand], notes: Notes) -> Land:
    """The land inside the zones, if that and not the whole map is what the tables add up to."""
    rows = [cells for demand in demands.values() for cells in demand.values()]
    zoned = land.mapped & (zones.index != NO_ZONE)
    fits_map, fits_zones = (
        all(adds_up(cells, int(np.count_nonzero(area))) for cells in rows)
        for area in (land.mapped, zoned)
    )
    if fits_map or not fits_zones:
        return land
    notes.add(
        "The demand adds up to the cells inside the zones, so only those are simulated.",
        "需求表合计等于各分区内的像元数，因此只模拟分区范围。",
    )
    return land.within(zoned)
