"""A scenario made exact before any training: what may convert, and how much of it will."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from gengdi.change.allocation.parts import Part, Region
from gengdi.change.demand.history import History, projected_demand
from gengdi.change.demand.quotas import Quotas, capped, find_quotas
from gengdi.change.models import choose_model
from gengdi.change.models.saved import load_model
from gengdi.change.scenarios.rules import Layers, Rules, read_rules
from gengdi.change.settings import PLANS, ChangeSettings
from gengdi.change.suitability.interface import Model
from gengdi.core.arrays import Floats
from gengdi.core.errors import InputError, Problems, about
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.land.drivers import Driver
from gengdi.land.flows.permissions import Ban, Permissions
from gengdi.land.flows.projection import Projection
from gengdi.land.maps import ClassMap, Land
from gengdi.learn.encoding import note_merged_categories

OWN_AUTOMATON = " with its own automaton"
Demand = Mapping[int, NDArray[np.float64]]
"""Each year's cells per class."""


@dataclass(frozen=True)
class Stage:
    """A span in which the plan stays the same. Its flows count from the last map."""

    since: int
    year: int
    start: ClassMap
    """The last map, with what is required by `year`."""
    permissions: Permissions
    parts: list[Part]
    unrestricted_flows: NDArray[np.int64]
    """What the parts' flows would add up to without the restricted areas."""


@dataclass(frozen=True)
class Scenario:
    name: str
    settings: ChangeSettings
    model: Model
    rules: Rules
    stages: list[Stage]
    probabilities: Mapping[int, Driver]
    """By class, if they stand in for the model."""

    @property
    def model_name(self) -> str:
        if self.probabilities:
            return "given probabilities"
        return self.model.name + OWN_AUTOMATON * (self.settings.allocation == "msvm")

    @property
    def identity(self) -> tuple[object, ...]:
        """All that its simulation reads, beside the land and the model."""
        automaton = self.settings.allocation == "msvm" and self.settings.msvm
        years, quotas = self.settings.years, self.settings.zone_quotas
        return self.name, years, automaton, quotas, self.rules, self.stages, self.probabilities

    @property
    def is_by_zone(self) -> bool:
        return len(self.stages[0].parts) > 1

    @property
    def permissions(self) -> Permissions:
        return self.stages[-1].permissions

    @property
    def planned(self) -> dict[int, ClassMap]:
        """Per year, the last map with what is required by then."""
        return {stage.year: stage.start for stage in self.stages}

    def stage_of(self, year: int) -> Stage:
        return next(stage for stage in self.stages if stage.year == year)

    @property
    def flows(self) -> dict[int, NDArray[np.int64]]:
        """Per year, the cells that the automaton takes from each class to each class."""
        return {
            stage.year: np.sum([part.flows for part in stage.parts], axis=0)
            for stage in self.stages
            if stage.year in self.settings.years
        }


class _RegionPlanner:
    def __init__(
        self, region: Region, settings: ChangeSettings, rules: Rules, tabled: Demand | None
    ) -> None:
        self._region, self._settings, self._rules, self._tabled = region, settings, rules, tabled
        self.projection = Projection(region.land)
        self._unrestricted = Permissions.of(region.land.last, rules.allowed)
        self._placed = np.zeros(rules.allowed.shape, np.int64)
        self._interpolated: list[Part] = []

    def _demand(self, year: int) -> tuple[Floats, Floats]:
        """The class totals, and the usual flows."""
        projection, allowed = self.projection, self._rules.allowed
        if self._tabled is None:
            return projected_demand(projection, self._settings.projection, year, allowed)
        history = History.of(projection)
        rows = dict(sorted({history.years[-1]: history.last_cells, **self._tabled}.items()))
        cells = [np.interp(year, list(rows), totals) for totals in np.array([*rows.values()]).T]
        return np.array(cells), history.usual_flows(year, allowed)

    def part(
        self, year: int, start: ClassMap, bans: Sequence[Ban], overall: Permissions
    ) -> tuple[Part, Quotas]:
        region, rules, permissions = self._region, self._rules, self._unrestricted
        land, start = region.land, region.cut(start)
        if bans and region.name is None:
            permissions = overall
        elif bans:
            cut = [Ban(own.area[region.box.window], own.transitions) for own in bans]
            permissions = Permissions.of(start, rules.allowed, cut)
        quotas = find_quotas(
            *self._demand(year),
            rules.factors,
            land.cells(land.last, start),
            self._placed,
            self._unrestricted,
            permissions,
            land.legend,
            stated=year in (self._tabled or ()),
        )
        part = Part(region.box, permissions, quotas.flows)
        if self._tabled is not None and year not in self._tabled:
            self._interpolated.append(part)
            return part, quotas
        # Years between a table's rows leave room for what is required later.
        while self._interpolated:
            earlier = self._interpolated.pop().flows
            earlier[:] = capped(earlier, part.flows)
        self._placed = part.flows
        return part, quotas


def plan_scenario(
    name: str,
    settings: ChangeSettings,
    land: Land,
    layers: Layers,
    demands: Sequence[tuple[Region, Demand | None]],
    notes: Notes,
) -> Scenario:
    """`demands` has each region that has totals of its own, with its table if there is one."""
    rules, problems, now = read_rules(settings, land, layers, notes), Problems(), land.years[-1]
    planners = {own.name: _RegionPlanner(own, settings, rules, table) for own, table in demands}
    _check_trend(
        settings, planners[None].projection if None in planners else Projection(land), notes
    )
    turns = {year for year in rules.plan.turning_years if now < year < settings.years[-1]}
    _note_idle_plans(name, settings, notes)
    for driver in () if layers.probabilities else land.drivers:
        note_merged_categories(driver.name, driver.categories, notes)
    stages: list[Stage] = []
    for since, year in pairwise(sorted({now, *settings.years, *turns})):
        bans = rules.bans + rules.plan.locks(year, len(land.legend))
        if not stages or any(since < own.year <= year for own in rules.plan.orders):
            start = rules.plan.carried_out(land.last, year)
            permissions = Permissions.of(start, rules.allowed, bans)
        found = []
        for zone, planner in planners.items():
            with problems.collect(
                f"the demand{f' of {zone}' if zone else ''} for {year} cannot be met"
            ):
                found.append(planner.part(year, start, bans, permissions))
        if year in settings.years:
            _note_departures(name, year, [quotas for _, quotas in found], notes)
        unrestricted = np.sum([quotas.unrestricted for _, quotas in found], axis=0)
        parts = [part for part, _ in found]
        stages.append(Stage(since, year, start, permissions, parts, unrestricted))
    problems.raise_any()
    if settings.trained and not settings.probabilities:
        with about(settings.trained.name):
            model = load_model(settings.trained, land)
    else:
        model = choose_model(settings.model, settings)
    return Scenario(name, settings, model, rules, stages, layers.probabilities)


def _check_trend(settings: ChangeSettings, projection: Projection, notes: Notes) -> None:
    land = projection.land
    if settings.allocation != "cars" or settings.has_demand_table or settings.demand != "auto":
        return
    if year := projection.outlier:
        notes.add(
            f"The map of {year} breaks an otherwise steady history, so the demand takes its trend "
            'from the other maps. If the pace really changed, set demand = "markov".',
            f"{year} 年的图明显偏离其他各期的稳定趋势，推算需求时未使用其变化量。"
            '若变化速度确已改变，请设置 demand = "markov"。',
        )
    breaks = [f"{start}–{end}" for start, end in land.periods if end in land.survey_breaks]
    if not breaks:
        return
    if not projection.is_possible:
        raise InputError(
            f"the maps of {listing(breaks)} are of two land surveys with different definitions, so "
            "their change is no trend. Give a `demand` table, or add a second map of one survey. "
            'With demand = "markov", that change is projected all the same'
        )
    notes.add(
        f"The demand leaves out {listing(breaks)}, in which the survey's definitions changed.",
        f"{listing(breaks)} 年间调查口径有变，推算需求时未使用该时段。",
    )


def _note_idle_plans(name: str, settings: ChangeSettings, notes: Notes) -> None:
    last = settings.years[-1]
    for key in PLANS:
        acts_after = key in ("encouraged", "planned")
        if any((own.year or 0) + acts_after > last for own in getattr(settings, key)):
            notes.add(
                f"Scenario {name}: an entry of `{key}` starts too late to act by {last}. "
                "Its `year` is when it begins.",
                f"情景 {name}：{key} 中有一项开始得太晚，到 {last} 年不起作用。"
                "year 指其开始的年份。",
            )
    if settings.allocation == "msvm" and (idle := listing(settings.for_cars_only)):
        notes.add(
            f"Scenario {name}: its automaton has no demand, so the baseline's "
            f"{idle} does not apply.",
            f"情景 {name}：其元胞自动机不使用需求，基准情景的 {idle} 不起作用。",
        )


def _note_departures(name: str, year: int, quotas: list[Quotas], notes: Notes) -> None:
    barred = sum(own.displaced for own in quotas)
    if barred > 0.02 * sum(own.flows.sum() - np.trace(own.flows) for own in quotas):
        notes.add(
            f"Scenario {name}, {year}: the restricted areas leave no room for {barred:,} cells of "
            "the usual flows, so other flows meet the same class totals. Lower the demand with "
            "`scale` if that change should not happen at all.",
            f"情景 {name}（{year} 年）：限制区使通常的转移量中有 {barred:,} 个像元无处安排，"
            "各地类总量改由其他转移满足。若这些变化不应发生，请用 scale 调低需求。",
        )
    if added := sum(own.added for own in quotas):
        notes.add(
            f"Scenario {name}, {year}: the plan requires {added:,} cells more than were projected, "
            "and the class totals follow the plan.",
            f"情景 {name}（{year} 年）：规划要求的像元比预测多 {added:,} 个，"
            "各地类总量以规划为准。",
        )
