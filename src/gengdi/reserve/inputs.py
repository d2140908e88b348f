"""Reading and checking what `[reserve]` names."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from gengdi.core.errors import InputError, about
from gengdi.core.notes import Notes
from gengdi.geo.io.layers import layer_name
from gengdi.geo.io.raster import Raster
from gengdi.geo.io.tables.table import Table, read_table
from gengdi.geo.masks import chosen_rows
from gengdi.geo.nodata.undeclared import places_in, without_background
from gengdi.geo.settings import Layer, SummaryLayer
from gengdi.geo.summarise import Summary, covered_shares, summarise
from gengdi.geo.vector import Vector, burn
from gengdi.land.drivers import driver_name
from gengdi.land.exchange import PlannedSoilMap
from gengdi.land.layer_store import LayerStore
from gengdi.land.maps import Land
from gengdi.land.parcels import parcels_by_year
from gengdi.land.reader import Reader
from gengdi.land.screen.inputs import plan_screen, screen_layers
from gengdi.land.screen.settings import ScreenSettings
from gengdi.land.settings import LandSettings, Projects
from gengdi.land.sources import matches, same_data
from gengdi.reserve.data.dataset import Subject
from gengdi.reserve.data.projects import with_projects
from gengdi.reserve.data.table import KEY_COLUMN, read_codes, read_indicators, refuse_outcomes
from gengdi.reserve.data.units import Units, lay_units
from gengdi.reserve.pipeline import ReservePlan, plan_reserve, units_with_inflow
from gengdi.reserve.settings import ReserveSettings


class ReserveInputs:
    def __init__(self, settings: ReserveSettings, read: Reader) -> None:
        self._settings, self._read = settings, read
        self._notes, self._problems, problems = read.notes, read.problems, read.problems
        self._screen = read.project.section_of(ScreenSettings)
        assert read.project.land
        self._land = read.project.land
        if len(self._land.maps) < 2 and not settings.inflow:
            problems.add("land.one_map")
        read.needs.classes.update(self._screen.classes)
        read.needs.inflow, read.needs.wants_slope = settings.inflow, True
        read.needs.requires_slope |= bool(self._screen.model_fields_set)
        self._table: tuple[Table, dict[int, str]] | None = None
        read.files += [settings.trained] if settings.trained else []
        if table := settings.table:
            read.files += [table.path] * (is_file := isinstance(table.path, Path))
            self._table_name = table.path.name if is_file else "reserve.table"
            with problems.collect(self._table_name):
                own = read_table(table.path, KEY_COLUMN, sheet=table.layer, encoding=table.encoding)
                self._table = own, read_codes(own)

    @cached_property
    def _layers(self) -> list[SummaryLayer]:
        """The indicators. A pattern takes no layer that shows the land after the first map."""
        settings, maps, layers = self._settings, self._land.maps, []
        first = settings.inflow.years[0] if settings.inflow else min(maps)
        outcomes: list[Layer] = [layer for year, layer in maps.items() if year > first]
        outcomes += [settings.inflow] if settings.inflow else []
        for entry in settings.indicators:
            with self._problems.collect("reserve.indicators"):
                found = matches(entry, [*outcomes, *self._read.needs.later_layers])
                if found is None and any(same_data(entry, layer) for layer in outcomes):
                    raise InputError(
                        f"{layer_name(entry, 'an indicator')} is one of the land maps after "
                        f"{first}, or the `inflow`, and would give the answers away"
                    )
                layers += [entry] if found is None else found
        return layers

    def named_layers(self) -> Iterator[tuple[str, Layer]]:
        yield from screen_layers(self._screen)
        yield from (("reserve.indicators", layer) for layer in self._layers)
        if self._settings.inflow:
            yield "reserve.inflow", self._settings.inflow

    def plan(self) -> ReservePlan | None:
        """The screen is planned even if there is no inflow to learn from."""
        read, land = self._read, self._read.land
        if not ("cropland" in land.legend.roles if land else _may_have_cropland(self._land)):
            self._problems.add("reserve.needs_cropland")
        if not (land and read.zones):
            return None
        if not land.metrics.has_scale:
            self._problems.add("reserve.needs_cell_size")
            return None
        if "cropland" not in land.legend.roles or not (land.periods or self._settings.inflow):
            return None
        has_account = bool(read.project.section("change"))
        plan = self._plan(land, read.store, read.project.seed, has_account)
        # Projects that are later than the last map have taken their land out of the reserve.
        latest = plan.subject.land if plan and not has_account else land
        parcels = parcels_by_year(self._land, land, read.store).get(land.years[-1])
        screen = plan_screen(latest, self._screen, parcels, read.store, read.notes, read.problems)
        if not read.problems.found:  # Otherwise the soil map may be absent for another fault.
            with read.problems.collect("balance.exclude"):
                screen.check(read.exchange.get(PlannedSoilMap))
        read.exchange.put(screen)
        return plan and replace(plan, zones=read.zones)

    def _plan(
        self, land: Land, store: LayerStore, seed: int, has_account: bool
    ) -> ReservePlan | None:
        settings = self._settings
        with self._problems.collect("reserve"):
            units = lay_units(land, self._with_tables_precision(), self._notes)
            declared = self._declared(land, units, store)
            subject = Subject(
                land, units, declared, settings.min_inflow_m2 / 10_000, settings.persistent
            )
            if settings.inflow:
                if not (own := _of_projects(subject, settings.inflow, store, self._notes)):
                    return None
                subject = own
            gained = units_with_inflow(subject)
            if not (gained.any() or settings.trained):
                self._without_inflow(has_account)
                return None
            if settings.table and settings.table.columns is None:
                with about(self._table_name):
                    refuse_outcomes(declared[len(self._layers) :], gained, units.mapped)
            return plan_reserve(subject, settings, seed, self._notes)
        return None

    def _without_inflow(self, has_account: bool) -> None:
        """Cropland that only shrinks still has an account."""
        keys = sorted({"min_inflow_m2", "persistent"} & self._settings.model_fields_set)
        if not has_account:
            raise InputError(
                "no cell became cropland between any two maps, so there is no inflow to learn "
                f"from. Check {' and '.join(['land.cropland', *keys])}, or give past projects as "
                "`inflow`"
            )
        self._notes.add(
            "No cell became cropland between any two maps"
            + f", as counted with {' and '.join(keys)}" * bool(keys)
            + ", so there is no reserve model. Past projects can be given as reserve.inflow.",
            f"按 {'、'.join(keys)} 的口径，"
            * bool(keys)
            + "各期之间没有土地转为耕地，因此未建立后备资源模型。"
            "可在 reserve.inflow 中提供已实施的补充耕地项目。",
        )

    def _with_tables_precision(self) -> ReserveSettings:
        settings = self._settings
        if not self._table:
            return settings
        length = len(next(iter(self._table[1].values())))
        if settings.geohash not in (None, length):
            raise InputError(
                f"`geohash` is {settings.geohash}, and the table's codes have {length} characters"
            )
        return settings.model_copy(update={"geohash": length})

    def _declared(self, land: Land, units: Units, store: LayerStore) -> tuple[Summary, ...]:
        found = []
        for layer in self._layers:
            if opened := store.get(layer):
                with store.reading(layer):
                    if isinstance(opened, Raster) and not layer.value:
                        is_coded, places = (
                            layer.categorical or layer.by == "mode",
                            places_in(units.mapped),
                        )
                        opened = without_background(
                            opened, units.grid, places, is_coded, self._notes
                        )
                    own = summarise(
                        opened, layer, driver_name(layer, opened.name), units.grid, units.mapped
                    )
                    found.append(own)
                    if (gaps := np.isnan(own.values[units.mapped]).mean()) >= 0.001:
                        self._notes.add(
                            f"{own.name} has no value in {gaps:.1%} of the reserve's cells; "
                            "the models take a typical value there.",
                            f"{own.name} 在 {gaps:.1%} 的格网内没有数值，模型在这些位置取典型值。",
                        )
        if self._table and self._settings.table:
            with self._problems.collect(self._table_name):
                found += read_indicators(
                    *self._table, self._settings.table, units, self._table_name, self._notes
                )
        taken = {own.name for own in land.drivers}
        for number, own in enumerate(found):
            if own.name in taken:
                found[number] = replace(own, name=f"{own.name} ({len(taken) + 1})")
            taken.add(found[number].name)
        return tuple(found)


def _of_projects(
    subject: Subject, layer: Projects, store: LayerStore, notes: Notes
) -> Subject | None:
    land, units = subject.land, subject.units
    if opened := store.get(layer):
        with store.reading(layer):
            if not isinstance(opened, Vector) or layer.outside:
                raise InputError("must be the projects' polygons")
            rows = chosen_rows(opened, layer)
            rows.require_polygons()
            shares = covered_shares(rows, units.grid)
            if not shares[units.mapped].any():
                raise InputError(
                    "no part of it lies in the mapped area. Check its coordinate system"
                )
            inside = burn(rows.shapes_on(land.grid), land.grid) > 0
            land, inflow = with_projects(land, units, layer, inside, shares, notes)
            return replace(subject, land=land, given_inflow_ha=inflow, given_years=layer.years)
    return None


def _may_have_cropland(settings: LandSettings) -> bool:
    """For maps that could not be read: parcels may be the land survey's."""
    return bool(settings.cropland or settings.legend or settings.survey) or any(
        layer.field or layer.layer for layer in settings.maps.values()
    )
