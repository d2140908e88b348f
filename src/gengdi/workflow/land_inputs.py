"""Reading and checking the land maps, and what `[change]`, `[reserve]` and `[balance]` name."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from gengdi.balance.screen import Screen
from gengdi.balance.settings import BalanceSettings
from gengdi.balance.terms import Terms
from gengdi.change.scenario import Scenario
from gengdi.errors import Problems, listing
from gengdi.geo.land import Land
from gengdi.geo.land_maps import check_cropland, check_named, check_periods, read_land
from gengdi.geo.settings import DriverLayer, LandSettings, Layer
from gengdi.geo.zones import Zones, one_zone, read_zones
from gengdi.notes import Notes
from gengdi.reserve.assess import ReservePlan
from gengdi.workflow import balance_inputs, screen_inputs
from gengdi.workflow.catalogue import Catalogue
from gengdi.workflow.driver_inputs import driver_layers, with_drivers
from gengdi.workflow.project import Project
from gengdi.workflow.reserve_inputs import ReserveInputs
from gengdi.workflow.scenarios import ScenarioInputs, area_of_demand
from gengdi.workflow.screen_inputs import ScreenPlan, plan_screen


@dataclass(frozen=True)
class LandPlans:
    land: Land | None = None
    zones: Zones | None = None
    scenarios: list[Scenario] = field(default_factory=list)
    reserve: ReservePlan | None = None
    screening: ScreenPlan | None = None
    terms: Terms | None = None

    @property
    def screen(self) -> Screen | None:
        return self.screening.screen if self.screening else None


class LandInputs:
    def __init__(
        self, project: Project, settings: LandSettings, notes: Notes, problems: Problems
    ) -> None:
        self._project, self._settings = project, settings
        self._notes, self._problems = notes, problems
        self._has_projects = bool(project.reserve and project.reserve.inflow)
        if len(settings.maps) < 2 and (
            project.change or (project.reserve and not self._has_projects)
        ):
            problems.add("land.maps: change is learned from two maps or more, and there is one")
        self._change = project.change and ScenarioInputs(project.change, settings, problems)
        self._of_scenarios = list(self._change.named_layers()) if self._change else []
        # Planned drivers, and layers that are drawn on the last map's cropland.
        later: list[Layer] = [own for _, own in self._of_scenarios if isinstance(own, DriverLayer)]
        if project.balance:
            later += [own for _, own in balance_inputs.named_layers(project.balance)]
        self._reserve = project.reserve and ReserveInputs(
            project.reserve, settings, later, notes, problems
        )
        self.files = [file for own in (self._change, self._reserve) if own for file in own.files]
        self.files += balance_inputs.table_files(project.balance) if project.balance else []
        inflow = project.reserve.inflow if project.reserve else None
        self._drivers = driver_layers(settings, later, inflow, problems)

    def named_layers(self) -> Iterator[tuple[str, Layer]]:
        project, settings = self._project, self._settings
        for year, land_map in sorted(settings.maps.items()):
            yield f"land.maps.{year}", land_map
        for driver in self._drivers:
            yield "land.elevation" if driver is settings.elevation else "land.drivers", driver
        if settings.boundary:
            yield "land.boundary", settings.boundary
        if project.zones:
            yield "zones", project.zones
        yield from self._of_scenarios
        if project.balance:
            yield from screen_inputs.named_layers(project.balance)
            yield from balance_inputs.named_layers(project.balance)
        if self._reserve:
            yield from self._reserve.named_layers()

    def plan(self, catalogue: Catalogue) -> LandPlans:
        project, settings, change = self._project, self._settings, self._change
        notes, problems = self._notes, self._problems
        mentioned = {*(change.classes if change else ()), *_balance_classes(project.balance)}
        land = _open_land(project, settings, mentioned, catalogue, notes, problems)
        has_cropland = "cropland" in land.legend.roles if land else _may_have_cropland(settings)
        if project.reserve and not has_cropland:
            problems.add("land.cropland: [reserve] needs to know which classes are cropland")
        if land is None:
            return LandPlans()
        zones = one_zone(project.name, land.mapped)
        if project.zones and (opened := catalogue.get(project.zones)):
            with catalogue.reading(project.zones):
                zones = read_zones(opened, project.zones, land.grid, land.mapped, notes)
        demands = change.demands(land, zones) if change else {}
        land = area_of_demand(land, zones, demands, notes)
        sloped = settings.elevation if project.reserve else None
        needs_slope = bool(change or (project.balance and project.balance.model_fields_set))
        land = with_drivers(land, self._drivers, sloped, catalogue, notes, needs_slope)

        scenarios, reserve, screened, terms = [], None, None, None
        if change and land.periods:
            scenarios = change.plan(land, zones, demands, catalogue, notes)
        if project.reserve and not land.ground.has_scale:
            problems.add(
                "land.maps: hectares need the cells' size, and no layer gives it. Set `crs` under "
                "[land], or `resolution` for maps with no georeferencing"
            )
        elif self._reserve and has_cropland and (land.periods or self._has_projects):
            reserve = self._reserve.plan(land, catalogue, project.seed, bool(change))
            balance = project.balance or BalanceSettings()
            # Projects that are later than the last map have taken their land out of the reserve.
            latest = reserve.subject.land if reserve and not change else land
            parcels = balance_inputs.parcels_by_year(settings, land, catalogue)
            reading = catalogue, notes, problems
            screened = plan_screen(latest, balance, parcels.get(land.years[-1]), *reading)
            if change:
                terms = balance_inputs.plan_terms(land, zones, balance, parcels, *reading)
        return LandPlans(land, zones, scenarios, reserve, screened, terms)


def _may_have_cropland(settings: LandSettings) -> bool:
    """For maps that could not be read: parcels may be the land survey's."""
    return bool(settings.cropland or settings.legend or settings.survey) or any(
        own.field or own.layer for own in settings.maps.values()
    )


def _balance_classes(settings: BalanceSettings | None) -> list[str]:
    if settings is None:
        return []
    return settings.closed_classes + [
        c for area in settings.recoverable for c in area.sources or ()
    ]


def _open_land(
    project: Project,
    settings: LandSettings,
    mentioned: set[str],
    catalogue: Catalogue,
    notes: Notes,
    problems: Problems,
) -> Land | None:
    maps = {year: own for year, layer in settings.maps.items() if (own := catalogue.get(layer))}
    boundary, land = catalogue.get(settings.boundary) if settings.boundary else None, None
    if len(maps) == len(settings.maps) and (boundary or not settings.boundary):
        with problems.collect():
            land = read_land(maps, settings, notes, project.language, boundary, mentioned)
    if land and settings.boundary:
        inside = catalogue.mask(settings.boundary, land)
        if inside is not None and not (inside & land.mapped).any():
            problems.add("land.boundary: leaves no mapped cell")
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
