"""A scenario's stages, one after the other, by either automaton."""

import functools
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from gengdi.change.allocation.ensemble_noise import disturbed
from gengdi.change.allocation.msvm import Automaton
from gengdi.change.allocation.msvm_calibration import Calibration
from gengdi.change.allocation.parts import Part, allocate_parts
from gengdi.change.allocation.patch_size import Sizes, regrained
from gengdi.change.allocation.period import Trial, wanted_sizes
from gengdi.change.demand.forecast_errors import Errors, flow_factors
from gengdi.change.demand.history import History
from gengdi.change.demand.zone_flows import Amounts
from gengdi.change.demand.zone_split import ZoneSplit
from gengdi.change.scenarios.plan import pulled
from gengdi.change.scenarios.scenario import Scenario, Stage
from gengdi.change.suitability.scoring import Costs, Suitability
from gengdi.core.notes import Notes
from gengdi.geo.legend import Legend
from gengdi.land.flows.fitting import fit_flows, whole_cells
from gengdi.land.flows.permissions import NO_GROUP, Permissions
from gengdi.land.flows.projection import Projection
from gengdi.land.maps import ClassMap, Land
from gengdi.runtime.rng import Purpose

Simulate = Callable[[int, float], Mapping[int, ClassMap]]
"""From a seed and a spread to the maps of the scenario's years."""
SIZE_TOLERANCE = 0.2


def _by_stages(
    scenario: Scenario, advance: Callable[[Stage, ClassMap], ClassMap]
) -> dict[int, ClassMap]:
    maps, before = {}, scenario.stages[0]
    latest = before.start
    for stage in scenario.stages:
        if stage.permissions is not before.permissions:
            latest = _still_permitted(latest, stage)
        latest, before = advance(stage, latest), stage
        if stage.year in scenario.settings.years:
            maps[stage.year] = latest
    return maps


def _still_permitted(latest: ClassMap, stage: Stage) -> ClassMap:
    """What is newly required replaces what was simulated there."""
    permissions, kept = stage.permissions, latest.copy()
    at = np.nonzero((latest != stage.start) & (permissions.group != NO_GROUP))
    kept[at] = np.where(
        permissions.permitted[permissions.group[at], latest[at]], latest[at], stage.start[at]
    )
    return kept


def with_cars(
    land: Land,
    scenario: Scenario,
    split: ZoneSplit,
    suitability: Suitability | None,
    seed: int,
    notes: Notes,
    errors: Mapping[int, dict[str, Errors]] | None = None,
) -> Simulate:
    """With a model, it scores each planned state anew. With `errors`, each run draws amounts."""
    plan, now, usual = scenario.rules.plan, land.years[-1], split.usual
    is_split = (
        scenario.settings.zone_quotas
        and not scenario.is_by_zone
        and land.is_divided_by(split.zones)
    )
    grains = _grains(land, scenario, usual, split if is_split else None, seed, notes)

    expected: dict[int, list[Amounts]] = {}
    by_year: dict[int, Costs] = {}

    def costs_since(year: int) -> Costs:
        seen, costs = plan.as_seen(land, year), usual
        same = all(a.values is b.values for a, b in zip(seen.drivers, land.drivers, strict=True))
        if suitability and not (same and seen.last is land.last):
            costs = suitability.costs(seen)
        if pulls := plan.pulls_in(year):
            cells = np.flatnonzero(np.any([own.strengths for own in pulls], axis=0))
            costs = costs.copy()
            flat = costs.reshape(-1, len(land.legend))
            flat[cells] = pulled(flat[cells], cells, seen.last, pulls)
        return costs

    def amounts_of(part: Part, costs: Costs, year: int) -> Amounts:
        if is_split:
            return split.amounts(costs, part.permissions, part.flows, year)
        return split.within(part.box, costs, part.permissions, part.flows)

    def parts_of(stage: Stage, costs: Costs, latest: ClassMap, seed: int) -> list[Part]:
        if not (is_split or errors):
            return stage.parts
        amounts = expected.get(stage.year) or [
            amounts_of(part, costs, stage.year) for part in stage.parts
        ]
        is_drawn = False
        if errors:
            expected[stage.year] = amounts
            amounts = _drawn(amounts, errors[stage.year], land.legend, seed)
            # Every run meets a demand table, so under one only the zones' shares vary.
            is_drawn = not scenario.settings.has_demand_table
        pairs = zip(stage.parts, amounts, strict=True)
        return [_with_quotas(part, each, latest, is_drawn) for part, each in pairs]

    def simulate(seed: int, spread: float) -> dict[int, ClassMap]:
        def advance(stage: Stage, latest: ClassMap) -> ClassMap:
            since = max(year for year in {now, *plan.turning_years} if year <= stage.since)
            if since not in by_year:
                by_year[since] = costs_since(since)
            return allocate_parts(
                stage.start,
                disturbed(regrained(by_year[since], stage.start, grains, seed), spread, seed),
                parts_of(stage, by_year[since], latest, seed),
                scenario.rules.neighbourhood,
                seed,
                latest,
                f"Simulating {scenario.name}, {stage.year}",
            )

        return _by_stages(scenario, advance)

    return simulate


def _drawn(
    amounts: Sequence[Amounts], errors: dict[str, Errors], legend: Legend, seed: int
) -> list[Amounts]:
    table = functools.reduce(np.add, (each.by_zone for each in amounts))
    factors = flow_factors(table, errors, legend, np.random.default_rng([seed, Purpose.LIMITS]))
    return [each.times(factors) for each in amounts]


def _with_quotas(part: Part, amounts: Amounts, latest: ClassMap, is_drawn: bool) -> Part:
    flows = amounts.permissions.by_source(amounts.expected) if is_drawn else part.flows
    amounts = amounts.continuing(latest[part.box.window], flows.astype(float))
    quotas = amounts.quotas(None if is_drawn else part.flows)
    return Part(part.box, amounts.permissions, quotas, per_group=True)


def _grains(
    land: Land, scenario: Scenario, costs: Costs, split: ZoneSplit | None, seed: int, notes: Notes
) -> Sizes:
    """Calibrated on one more period like the last, as patches merge over longer spans."""
    rules, (before, now) = scenario.rules, land.periods[-1]
    if rules.patch_cells is None:
        return np.zeros(len(land.legend))
    usual = History.of(Projection(land)).usual_flows(2 * now - before, rules.allowed)
    permissions = Permissions.of(land.last, rules.allowed)
    flows = fit_flows(usual, whole_cells(usual.sum(axis=0), permissions.cells.sum()), permissions)
    wanted = wanted_sizes(rules.patch_cells, land.maps[before], land.last)
    trial = Trial(land.last, permissions, flows, rules.neighbourhood, seed)
    if split:
        trial = trial.by_zone(split.amounts(costs, permissions, flows, 2 * now - before))
    grains, reached = trial.grains(costs, wanted)
    for own in np.flatnonzero((wanted > 0) & (abs(reached - wanted) > SIZE_TOLERANCE * wanted)):
        title = land.legend.title(own)
        notes.add(
            f"Scenario {scenario.name}: new patches of {title} are to have {wanted[own]:,.1f} "
            f"cells on average, and the nearest that can be reached is {reached[own]:,.1f}.",
            f"情景 {scenario.name}：{title} 新增斑块的平均大小应为 {wanted[own]:,.1f} 个像元，"
            f"能达到的最接近值为 {reached[own]:,.1f}。",
        )
    return grains


def with_msvm(
    land: Land, scenario: Scenario, suitability: Suitability, calibration: Calibration
) -> Simulate:
    plan, settings = scenario.rules.plan, scenario.settings.msvm

    def simulate(seed: int, spread: float) -> dict[int, ClassMap]:
        def advance(stage: Stage, latest: ClassMap) -> ClassMap:
            seen, pulls, now = (
                plan.as_seen(land, stage.since),
                plan.pulls_in(stage.since),
                latest.copy(),
            )
            ends = (
                calibration.iterations_in(y - land.years[-1]) for y in (stage.since, stage.year)
            )
            automaton = Automaton(suitability, seen, stage.permissions, settings, pulls)
            automaton.run(now, calibration.threshold, seed, range(*ends))
            return now

        return _by_stages(scenario, advance)

    return simulate
