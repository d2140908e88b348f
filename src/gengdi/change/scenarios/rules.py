"""A scenario's settings, with classes in place of their names and cells in place of layers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gengdi.change.allocation.cars import DEFAULT_WEIGHT, Neighbourhood
from gengdi.change.scenarios.plan import FULL, Order, Plan, Pull, fading_strengths
from gengdi.change.settings import OBSERVED, ChangeSettings, FlowScale, Required, Restriction
from gengdi.core.arrays import Mask
from gengdi.core.errors import InputError, Problems
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.geo.legend import NO_CLASS, Legend
from gengdi.land.drivers import Driver
from gengdi.land.flows.permissions import Ban, Permissions
from gengdi.land.maps import Land


@dataclass(frozen=True)
class Layers:
    """On the grid, in the order of the settings of the same names."""

    restricted: Sequence[Mask]
    encouraged: Sequence[Mask]
    required: Sequence[Mask]
    seeds: Sequence[NDArray[np.float32]]
    """The distances to them, in metres."""
    drivers: tuple[Driver, ...]
    probabilities: dict[int, Driver]


@dataclass(frozen=True)
class Rules:
    allowed: Mask
    factors: NDArray[np.float64]
    bans: list[Ban]
    plan: Plan
    neighbourhood: Neighbourhood
    patch_cells: NDArray[np.float64] | None
    """Per class, the mean size of its new patches: NaN for as observed, 0 for any."""


def _transitions(rule: Restriction | FlowScale, legend: Legend) -> Mask:
    positions = np.arange(len(legend))
    sources, targets = (
        np.isin(positions, positions if side is None else legend.find(side))
        for side in (rule.sources, rule.targets)
    )
    return np.outer(sources, targets)


def read_rules(settings: ChangeSettings, land: Land, layers: Layers, notes: Notes) -> Rules:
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
    for restriction, area in zip(settings.restricted, layers.restricted, strict=True):
        with problems.collect("restricted"):
            bans.append(Ban(area, _transitions(restriction, legend)))
    with problems.collect("patch_size"):
        patch_cells = _patch_cells(settings, land)
    with problems.collect():
        plan = _plan(settings, land, layers, allowed, bans, notes)
    problems.raise_any()
    neighbourhood = Neighbourhood(weights, settings.neighbourhood_radius, settings.patch_seeds)
    return Rules(allowed, factors, bans, plan, neighbourhood, patch_cells)


def _patch_cells(settings: ChangeSettings, land: Land) -> NDArray[np.float64] | None:
    if isinstance(settings.patch_size, str):
        return np.full(len(land.legend), np.nan)
    if not settings.patch_size:
        return None
    cells, cell_ha = np.zeros(len(land.legend)), np.prod(land.metrics.cell_size_m) / 10_000
    for reference, size in settings.patch_size.items():
        if size != OBSERVED and not land.metrics.has_scale:
            raise InputError(
                "hectares need the cells' size. Set `crs` or `resolution` under [land]"
            )
        cells[land.legend.find([reference])] = np.nan if isinstance(size, str) else size / cell_ha
    return cells


def _plan(
    settings: ChangeSettings,
    land: Land,
    layers: Layers,
    allowed: Mask,
    bans: list[Ban],
    notes: Notes,
) -> Plan:
    legend, now, problems = land.legend, land.years[-1], Problems()
    orders, pulls = [], []

    def order(rule: Required, area: Mask, key: str) -> Order:
        targets = legend.find(rule.targets or ())
        if len(targets) != 1:
            found = listing(map(legend.title, targets)) or "on none of the maps"
            raise InputError(f"`to` must name one class, and is {found}")
        sources = np.flatnonzero(_transitions(rule, legend).any(axis=1))
        area = area & np.isin(np.arange(NO_CLASS + 1), [*sources, *targets])[land.last]
        barred = area & Permissions.of(land.last, allowed, bans).closed_to(targets)
        if not (area & ~barred).any():
            raise InputError(
                f"no mapped cell there may become {legend.title(targets[0])}. Check the layer's "
                "coordinate system, and `from`, `allowed` and `restricted`"
            )
        if count := np.count_nonzero(barred):
            notes.add(
                f"`{key}`: {count:,} cells may not become {legend.title(targets[0])}, as "
                "`restricted` or `allowed` bars it, and are left out.",
                f"{key}：有 {count:,} 个像元受 restricted 或 allowed 限制，"
                f"不能转为 {legend.title(targets[0])}，未作安排。",
            )
        return Order(area & ~barred, targets[0], max(rule.year or now, now))

    for zone, area in zip(settings.encouraged, layers.encouraged, strict=True):
        with problems.collect("encouraged"):
            strengths = (area & land.mapped) * np.uint8(round(FULL * zone.strength))
            pulls.append(Pull(strengths, _transitions(zone, legend), max(zone.year or now, now)))
    for required, area in zip(settings.required, layers.required, strict=True):
        with problems.collect("required"):
            orders.append(order(required, area, "required"))
    for seed, distances in zip(settings.seeds, layers.seeds, strict=True):
        with problems.collect("seeds"):
            if not land.metrics.has_scale:
                raise InputError("metres need the cells' size. Set `crs` or `resolution` in [land]")
            orders.append(order(seed, distances <= seed.radius, "seeds"))
            strengths = fading_strengths(distances, seed.radius, seed.strength) * land.mapped
            pulls.append(Pull(strengths, _transitions(seed, legend), orders[-1].year))
    for i, one in enumerate(orders):
        for other in orders[:i]:
            differ = one.year == other.year and one.target != other.target
            if differ and (both := np.count_nonzero(one.area & other.area)):
                problems.add(
                    f"required: {both:,} cells are to be both {legend.title(other.target)} and "
                    f"{legend.title(one.target)} from {one.year}"
                )
    problems.raise_any()
    return Plan(layers.drivers, orders, pulls)
