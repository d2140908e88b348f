"""The rules that `[balance]` names, and the screen once the soil is mapped."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gengdi.core.errors import InputError, Problems
from gengdi.core.notes import Notes
from gengdi.geo.align import aligned
from gengdi.geo.grid import extent_on, shape_of
from gengdi.geo.io.layers import layer_name
from gengdi.geo.io.raster import open_data_array
from gengdi.geo.io.write import to_data_array
from gengdi.geo.settings import Layer
from gengdi.land.drivers import read_driver
from gengdi.land.exchange import Exchange, PlannedSoilMap, SoilCover
from gengdi.land.layer_store import LayerStore
from gengdi.land.maps import Land
from gengdi.land.parcels import Parcels
from gengdi.land.screen.rules import (
    Rule,
    Screen,
    beyond_limits,
    class_rules,
    note_openings,
    screen,
    site_rules,
    within,
)
from gengdi.land.screen.settings import Exclusion, ScreenSettings


def screen_layers(settings: ScreenSettings) -> Iterator[tuple[str, Layer]]:
    yield from (("balance.red_line", own) for own in settings.red_line)
    yield from (("balance.recoverable", own) for own in settings.recoverable)
    yield from (("balance.exclude", own) for own in settings.exclude if not own.is_soil)


@dataclass(frozen=True)
class ScreenPlan:
    screen: Screen
    """Without the rules on the soil map."""
    on_soil: list[Exclusion]

    def check(self, soil: PlannedSoilMap | None) -> None:
        if not self.on_soil:
            return
        if soil is None:
            raise InputError('path = "soil" needs a [soil] section that makes a map')
        if extent_on(self.screen.land.grid, soil.grid).clipped(shape_of(soil.grid)).is_empty:
            raise InputError("the soil map lies outside the land maps")

    def complete(self, soil: SoilCover | None, notes: Notes) -> Screen:
        if not (self.on_soil and soil):
            return self.screen
        land, values = self.screen.land, to_data_array(soil.prediction, soil.grid, np.nan, "soil")
        read = aligned(open_data_array(Layer(path=values), "soil"), land.grid, False, Notes())
        more = [
            beyond_limits(rule.name or "soil", soil.target, rule, read) for rule in self.on_soil
        ]
        return screen(land, [*self.screen.applied, *more], notes, self.screen.openings)


def final_screen(exchange: Exchange, notes: Notes) -> Screen:
    """With the rules on the soil map. The first step that asks for it completes it."""
    if not (found := exchange.get(Screen)):
        plan = exchange.get(ScreenPlan)
        assert plan
        exchange.put(found := plan.complete(exchange.get(SoilCover), notes))
    return found


def _users_rule(layer: Exclusion, land: Land, store: LayerStore) -> Rule | None:
    file = layer_name(layer, "a layer")
    name = layer.name or file
    if layer.below is None and layer.above is None:
        mask = store.mask(layer, land)
        return None if mask is None else within(name, file, [mask], is_users=True)
    if opened := store.get(layer):
        with store.reading(layer):
            own = read_driver(opened, layer, land.grid, land.metrics, land.mapped, Notes())
            if own.categorical:
                raise InputError(
                    "holds categories, which have no limits; give the `value` to exclude"
                )
            what = f"{file} (m)" if own.is_distance else layer.field or file
            return beyond_limits(name, what, layer, lambda tile: own.values[tile.window])
    return None


def plan_screen(
    land: Land,
    settings: ScreenSettings,
    parcels: Parcels | None,
    store: LayerStore,
    notes: Notes,
    problems: Problems,
) -> ScreenPlan:
    masks = [(layer_name(own, "red_line"), store.mask(own, land)) for own in settings.red_line]
    red_lines = [(name, own) for name, own in masks if own is not None]
    marked = []
    for area in settings.recoverable:
        with problems.collect("balance.recoverable"):
            if (mask := store.mask(area, land)) is not None:
                classes = area.sources and land.legend.find(area.sources)
                cells = mask if classes is None else mask & np.isin(land.last, classes)
                marked.append((layer_name(area, "a layer"), cells))
    if parcels and (mask := parcels.recoverable()) is not None:
        marked.append((parcels.vector.name, mask))
    rules: list[Rule] = []
    openings = None
    with problems.collect("balance.closed_classes"):
        rules, openings = class_rules(land, settings, marked)
        note_openings(land, openings, notes)
    rules += site_rules(land, settings, red_lines)
    found = (_users_rule(own, land, store) for own in settings.exclude if not own.is_soil)
    rules += [own for own in found if own]
    on_soil = [own for own in settings.exclude if own.is_soil]
    names = [own.name for own in rules] + [own.name or "soil" for own in on_soil]
    for name in {own for own in names if names.count(own) > 1}:
        problems.add(f"balance.exclude: two rules are named {name}; give one another `name`")
    return ScreenPlan(screen(land, rules, Notes() if on_soil else notes, openings), on_soil)
