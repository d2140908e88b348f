"""Reading and checking the land maps, with their zones and drivers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.core.errors import Problems
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.geo.settings import DriverLayer, Layer
from gengdi.geo.zones import NO_ZONE, Zones, one_zone, read_zones
from gengdi.land.driver_layers import driver_layers, with_drivers
from gengdi.land.flows.fitting import adds_up
from gengdi.land.layer_store import LayerStore
from gengdi.land.maps import Land
from gengdi.land.read_maps import check_cropland, check_named, check_periods, read_land
from gengdi.land.settings import CommonSettings, LandSettings, Projects


@dataclass
class LandNeeds:
    """What the steps ask of the land maps. It is collected before these are read."""

    classes: set[str] = field(default_factory=set)
    """The classes that the steps' rules and tables name."""
    later_layers: list[Layer] = field(default_factory=list)
    """These show the land after the first map, so no pattern may take them as drivers."""
    inflow: Projects | None = None
    """An outcome that a model learns, which no driver may be."""
    wants_slope: bool = False
    requires_slope: bool = False
    """If not, an elevation model that gives no slopes only leaves its rule unapplied."""
    demand: Callable[[Land, Zones], list[NDArray[Any]]] | None = None
    """The cells per class in each row of the demand tables for the whole region."""


@dataclass(frozen=True)
class RegionInputs:
    project: CommonSettings
    settings: LandSettings
    needs: LandNeeds
    notes: Notes
    problems: Problems

    @cached_property
    def _drivers(self) -> list[DriverLayer]:
        needs = self.needs
        return driver_layers(self.settings, needs.later_layers, needs.inflow, self.problems)

    def named_layers(self) -> Iterator[tuple[str, Layer]]:
        settings = self.settings
        for year, land_map in sorted(settings.maps.items()):
            yield f"land.maps.{year}", land_map
        for driver in self._drivers:
            yield "land.elevation" if driver is settings.elevation else "land.drivers", driver
        if settings.boundary:
            yield "land.boundary", settings.boundary
        if self.project.zones:
            yield "zones", self.project.zones

    def read(self, store: LayerStore) -> tuple[Land, Zones] | None:
        project, needs, notes = self.project, self.needs, self.notes
        if not (land := self._maps(store)):
            return None
        zones = one_zone(project.name, land.mapped)
        if project.zones and (opened := store.get(project.zones)):
            with store.reading(project.zones):
                zones = read_zones(opened, project.zones, land.grid, land.mapped, notes)
        if needs.demand:
            land = _area_of_demand(land, zones, needs.demand(land, zones), notes)
        elevation = self.settings.elevation if needs.wants_slope else None
        land = with_drivers(land, self._drivers, elevation, store, notes, needs.requires_slope)
        return land, zones

    def _maps(self, store: LayerStore) -> Land | None:
        settings, problems, mentioned = self.settings, self.problems, self.needs.classes
        maps = {year: found for year, layer in settings.maps.items() if (found := store.get(layer))}
        boundary, land = store.get(settings.boundary) if settings.boundary else None, None
        if len(maps) == len(settings.maps) and (boundary or not settings.boundary):
            with problems.collect():
                language = self.project.language
                land = read_land(maps, settings, self.notes, language, boundary, mentioned)
        if land and settings.boundary:
            inside = store.mask(settings.boundary, land)
            if inside is not None and not (inside & land.mapped).any():
                problems.add("land.empty_boundary")
                return None
            land = None if inside is None else land.within(inside)
        if land:
            with problems.collect(listing(dict.fromkeys(layer.name for layer in maps.values()), 3)):
                check_named(land, settings, mentioned)
            with problems.collect():
                check_periods(land, {year: layer.name for year, layer in maps.items()})
            with problems.collect("land.cropland"):
                check_cropland(land, maps[land.years[-1]].name)
        return land


def _area_of_demand(land: Land, zones: Zones, rows: list[NDArray[Any]], notes: Notes) -> Land:
    """The land inside the zones, if that and not the whole map is what the tables add up to."""
    zoned = land.mapped & (zones.index != NO_ZONE)
    fits_map, fits_zones = (
        all(adds_up(cells, int(np.count_nonzero(area))) for cells in rows)
        for area in (land.mapped, zoned)
    )
    if fits_map or not fits_zones:
        return land
    notes.add("land.demand_within_zones")
    return land.within(zoned)
