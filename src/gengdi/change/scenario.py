"""A scenario made exact before any training: what may convert, and how much of it will."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gengdi.change.cars import DEFAULT_WEIGHT, Neighbourhood
from gengdi.change.flows import check_feasible, fit_flows, scale_flows
from gengdi.change.history import History, whole_cells
from gengdi.change.models import AUTO, MODELS
from gengdi.change.permissions import Ban, Permissions
from gengdi.change.settings import ChangeSettings, FlowScale, Restriction
from gengdi.errors import InputError, Problems
from gengdi.geo.land import Land
from gengdi.geo.legend import Legend
from gengdi.learn.choice import ModelChoice, choose
from gengdi.notes import Notes


@dataclass(frozen=True)
class Scenario:
    name: str
    model: ModelChoice
    neighbourhood: Neighbourhood
    permissions: Permissions
    flows: dict[int, NDArray[np.int64]]
    """Per year, the cells that go from each class of the last map to each class."""


def _transitions(rule: Restriction | FlowScale, legend: Legend) -> NDArray[np.bool_]:
    positions = np.arange(len(legend))
    sources, targets = (
        np.isin(positions, positions if side is None else legend.find(side))
        for side in (rule.sources, rule.targets)
    )
    return np.outer(sources, targets)


def plan_scenario(
    name: str,
    settings: ChangeSettings,
    land: Land,
    history: History,
    areas: Sequence[NDArray[np.bool_]],
    tabled: Mapping[int, NDArray[np.float64]] | None,
    notes: Notes,
) -> Scenario:
    """`areas` are the masks of `settings.restricted`; `tabled` is the demand, if it is a table."""
    legend, problems = land.legend, Problems()
    classes = len(legend)
    allowed, factors = np.ones((classes, classes), bool), np.ones((classes, classes))
    weights, bans = np.full(classes, DEFAULT_WEIGHT), []
    for source, targets in settings.allowed.items():
        with problems.collect("allowed"):
            allowed[legend.find([source])] = np.isin(np.arange(classes), legend.find(targets))
    np.fill_diagonal(allowed, True)
    for reference, weight in settings.neighbourhood_weights.items():
        with problems.collect("neighbourhood_weights"):
            weights[legend.find([reference])] = weight
    for scale in settings.scale:
        with problems.collect("scale"):
            factors[_transitions(scale, legend)] *= scale.by
    for restriction, area in zip(settings.restricted, areas, strict=True):
        with problems.collect("restricted"):
            bans.append(Ban(area, _transitions(restriction, legend)))
    problems.raise_any()

    unrestricted = Permissions.of(land.last, allowed)
    permissions = Permissions.of(land.last, allowed, bans) if bans else unrestricted
    flows = {}
    for year in settings.years:
        with problems.collect(f"the demand for {year} cannot be met"):
            if tabled is not None:
                cells = tabled[year]
            elif settings.demand == "trend":
                cells = history.trend_cells(year)
            else:
                cells = history.markov_cells(year, allowed)
            demand = whole_cells(cells, int(history.last_cells.sum()))
            usual = history.usual_flows(year, allowed)
            _check_with_remedy(unrestricted, demand, legend, tabled is None)
            free = scale_flows(fit_flows(usual, demand, unrestricted), factors, legend)
            flows[year] = free
            if bans:
                _check_with_remedy(permissions, free.sum(axis=0), legend, tabled is None)
                flows[year] = _restrict(free, factors, permissions, legend)
                _note_displaced(name, year, free, flows[year], notes)
    problems.raise_any()
    return Scenario(
        name,
        choose(settings.model, MODELS, AUTO),
        Neighbourhood(weights, settings.neighbourhood_radius, settings.patch_seeds),
        permissions,
        flows,
    )


def _restrict(
    free: NDArray[np.int64], factors: NDArray[np.float64], permissions: Permissions, legend: Legend
) -> NDArray[np.int64]:
    """Flows with the same totals that fit beside the restricted areas, and stay as scaled."""
    scaled = (factors != 1) & ~np.eye(len(free), dtype=bool)
    flows = fit_flows(free.astype(np.float64), free.sum(axis=0), permissions, scaled)
    for source, target in np.argwhere(scaled & ((flows - free) * (factors - 1) < 0)):
        raise InputError(
            f"`scale` sets the flow from {legend.title(source)} to {legend.title(target)} to "
            f"{free[source, target]:,} cells, and the restricted areas make it "
            f"{flows[source, target]:,}: a shortfall of {abs(flows - free)[source, target]:,}. "
            "Restrict less, or scale the flows that they bar too"
        )
    return flows


def _note_displaced(
    name: str, year: int, free: NDArray[np.int64], flows: NDArray[np.int64], notes: Notes
) -> None:
    between = ~np.eye(len(free), dtype=bool)
    barred = int(np.maximum(free - flows, 0)[between].sum())
    if barred > 0.02 * free[between].sum():
        notes.add(
            f"Scenario {name}, {year}: the restricted areas leave no room for {barred:,} cells of "
            "the usual flows, so other flows meet the same class totals. Lower the demand with "
            "`scale` if that change should not happen at all.",
            f"情景 {name}（{year} 年）：限制区使通常的转移量中有 {barred:,} 个像元无处安排，"
            "各地类总量改由其他转移满足。若这些变化不应发生，请用 scale 调低需求。",
        )


def _check_with_remedy(
    permissions: Permissions, demand: NDArray[np.int64], legend: Legend, projected: bool
) -> None:
    try:
        check_feasible(permissions, demand, legend)
    except InputError as error:
        remedy = (
            "lower the flows with `scale`, or give a table" if projected else "change the table"
        )
        raise InputError(
            *(f"{problem}. Restrict less, or {remedy}" for problem in error.problems)
        ) from None
