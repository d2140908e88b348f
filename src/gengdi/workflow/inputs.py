"""Reading and checking everything that a project names, before any training."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from gengdi.balance.screen import Screen, screen
from gengdi.balance.settings import BalanceSettings
from gengdi.change.scenario import Scenario
from gengdi.errors import Problems
from gengdi.geo.drivers import Driver, read_driver, read_slope
from gengdi.geo.land import Land
from gengdi.geo.land_maps import check_periods, read_land
from gengdi.geo.layers import expand, layer_name
from gengdi.geo.settings import DriverLayer, LandSettings, Layer
from gengdi.geo.zones import Zones, one_zone, read_zones
from gengdi.notes import Notes
from gengdi.reserve.potential import ReservePlan, plan_reserve
from gengdi.workflow.catalogue import Catalogue
from gengdi.workflow.folder import is_result
from gengdi.workflow.project import Project, ProjectLike, load_project
from gengdi.workflow.scenarios import ScenarioInputs, area_of_demand


@dataclass(frozen=True)
class Inputs:
    project: Project
    land: Land
    zones: Zones
    scenarios: list[Scenario]
    reserve: ReservePlan | None
    screen: Screen | None
    notes: Notes
    files: list[Path]

    @cached_property
    def class_areas(self) -> dict[int, NDArray[Any]]:
        """Each year's hectares per class; cells, if their size is unknown."""
        measure = self.land.hectares if self.land.ground.has_scale else self.land.cells
        return {year: measure(own) for year, own in self.land.maps.items()}


def check(project: ProjectLike) -> Inputs:
    """Reads every input, and raises one `InputError` with all the faults found. Trains nothing."""
    project, notes, problems = load_project(project), Notes(), Problems()
    settings = project.land
    if len(settings.maps) < 2:
        problems.add("land.maps: change is learned from two maps or more, and there is one")
    if project.reserve and not settings.cropland:
        problems.add("land.cropland: [reserve] needs to know which classes are cropland")
    drivers = _driver_layers(settings, problems)
    change = project.change and ScenarioInputs(project.change, max(settings.maps), problems)
    catalogue = Catalogue(_named_layers(project, drivers), settings, notes, problems)

    land = _open_land(settings, catalogue, notes, problems)
    if land is None:
        problems.raise_any()
    assert land is not None
    zones = one_zone(project.name, land.mapped)
    if project.zones and (opened := catalogue.get(project.zones)):
        with catalogue.reading(project.zones):
            zones = read_zones(opened, project.zones, land.grid, land.mapped, notes)
    demands = change.demands(land) if change else {}
    land = _with_drivers(
        area_of_demand(land, zones, demands, notes), drivers, project, catalogue, notes
    )

    scenarios, reserve, screened = [], None, None
    if change and land.periods:
        scenarios = change.plan(land, demands, catalogue, notes)
    if project.reserve and not land.ground.has_scale:
        problems.add(
            "land.maps: hectares need the cells' size, and no layer gives it. Set `crs` under "
            "[land], or `resolution` for maps with no georeferencing"
        )
    elif project.reserve and settings.cropland and land.periods:
        with problems.collect("reserve"):
            reserve = plan_reserve(land, project.reserve, notes)
    if project.change and project.reserve:
        balance = project.balance or BalanceSettings()
        masks = [
            (layer_name(each, "red_line"), catalogue.mask(each, land)) for each in balance.red_line
        ]
        screened = screen(land, balance, [(n, m) for n, m in masks if m is not None], notes)
    problems.raise_any()
    files = catalogue.files + (change.files if change else [])
    return Inputs(project, land, zones, scenarios, reserve, screened, notes, files)


def _driver_layers(settings: LandSettings, problems: Problems) -> list[DriverLayer]:
    """With patterns expanded. A file that is also named by itself takes that entry's settings."""
    matched: list[DriverLayer] = []
    named: list[DriverLayer] = [settings.elevation] if settings.elevation else []
    for layer in settings.drivers:
        with problems.collect("land.drivers"):
            found = expand(layer)
            if found[0] is layer:
                named.append(layer)
            else:
                matched += [each for each in found if not is_result(each.path)]

    def identity(layer: Layer) -> object:
        source = layer.path.resolve() if isinstance(layer.path, Path) else id(layer.path)
        return source, layer.layer, layer.field, layer.band

    # A pattern must not pick up a land map or a result: the later ones hold the answers.
    maps = {identity(layer) for layer in settings.maps.values()}
    for layer in named:
        if identity(layer) in maps:
            problems.add(
                f"land.drivers: {layer_name(layer, 'a driver')} is one of the land maps. "
                "As a driver it would give the answers away"
            )
    unique: dict[object, DriverLayer] = {}
    for layer in named + matched:
        if identity(layer) not in maps:
            unique.setdefault(identity(layer), layer)
    return list(unique.values())


def _named_layers(project: Project, drivers: list[DriverLayer]) -> Iterator[tuple[str, Layer]]:
    for year, land_map in sorted(project.land.maps.items()):
        yield f"land.maps.{year}", land_map
    for driver in drivers:
        yield "land.elevation" if driver is project.land.elevation else "land.drivers", driver
    if project.land.boundary:
        yield "land.boundary", project.land.boundary
    if project.zones:
        yield "zones", project.zones
    for scenario in project.change.per_scenario().values() if project.change else ():
        yield from (("change.restricted", area) for area in scenario.restricted)
    if project.balance:
        yield from (("balance.red_line", area) for area in project.balance.red_line)


def _open_land(
    settings: LandSettings, catalogue: Catalogue, notes: Notes, problems: Problems
) -> Land | None:
    maps = {year: own for year, layer in settings.maps.items() if (own := catalogue.get(layer))}
    land = None
    if len(maps) == len(settings.maps):
        with problems.collect():
            land = read_land(maps, settings, notes)
    if land and settings.boundary:
        inside = catalogue.mask(settings.boundary, land)
        if inside is not None and not (inside & land.mapped).any():
            problems.add("land.boundary: leaves no mapped cell")
            return None
        land = None if inside is None else land.within(inside)
    if land:
        with problems.collect():
            check_periods(land, {year: layer.name for year, layer in maps.items()})
    return land


def _with_drivers(
    land: Land,
    layers: list[DriverLayer],
    project: Project,
    catalogue: Catalogue,
    notes: Notes,
) -> Land:
    drivers: dict[str, Driver] = {}
    slope = None
    for layer in layers:
        if opened := catalogue.get(layer):
            with catalogue.reading(layer):
                driver = read_driver(opened, layer, land.grid, land.ground, land.mapped, notes)
                if driver.name in drivers:
                    driver = replace(driver, name=f"{driver.name} ({len(drivers) + 1})")
                drivers[driver.name] = driver
                if layer is project.land.elevation and project.change and project.reserve:
                    slope = read_slope(opened, driver, land.grid, land.mapped)
    return replace(land, drivers=tuple(drivers.values()), slope=slope)
