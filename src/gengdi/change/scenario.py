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
            if settings.scale:
                check_feasible(unrestricted, demand, legend)
                scaled = scale_flows(fit_flows(usual, demand, unrestricted), factors, legend)
                usual, demand = scaled.astype(np.float64), scaled.sum(axis=0)
            _check_with_remedy(permissions, demand, legend, tabled is None)
            flows[year] = fit_flows(usual, demand, permissions)
    problems.raise_any()
    return Scenario(
        name,
        choose(settings.model, MODELS, AUTO),
        Neighbourhood(weights, settings.neighbourhood_radius, settings.patch_seeds),
        permissions,
        flows,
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
