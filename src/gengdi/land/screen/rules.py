"""Which land may be turned into cropland at all, and every rule that the rest fails."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.core.messages import Message, Text, listing
from gengdi.core.notes import Notes
from gengdi.geo.tally import tally
from gengdi.land.maps import ClassMap, Land
from gengdi.land.screen.settings import ROLES, Exclusion, ScreenSettings
from gengdi.runtime.tiles import Tile, map_tiles

UNMAPPED = 2**31 - 1  # No cell fails all 31 rules, as cropland has no other role.
NOT_RECLAIMABLE = "not_reclaimable"
WAIVABLE = ("forest", "water", NOT_RECLAIMABLE)
"""The rules that do not hold on recoverable land."""
EXCEPT_RECOVERABLE = {"en": "; except recoverable: ", "zh": "；可恢复（recoverable）区域除外："}

Area = tuple[str, NDArray[np.bool_]]
"""A layer's name, and its cells."""


@dataclass(frozen=True)
class Rule:
    name: str
    value: str | None
    """As applied; None where the project gives nothing to apply it to."""
    fails: Callable[[Tile], NDArray[Any]] | None = None
    """1 or True where a cell fails, and NaN where that is unknown."""
    is_users: bool = False

    @property
    def title(self) -> Text:
        return self.name if self.is_users else Message(f"land.screen.rule_{self.name}")


def within(
    name: str, value: str, masks: Sequence[NDArray[np.bool_]], is_users: bool = False
) -> Rule:
    return Rule(
        name, value, lambda tile: np.any([own[tile.window] for own in masks], axis=0), is_users
    )


def beyond_limits(
    name: str, what: str, limits: Exclusion, read: Callable[[Tile], NDArray[Any]]
) -> Rule:
    low, high = (
        -np.inf if limits.below is None else limits.below,
        np.inf if limits.above is None else limits.above,
    )

    def fails(tile: Tile) -> NDArray[Any]:
        # In single precision, as a raster's 5.1 is not a double's.
        values = read(tile).astype(np.float32)
        return np.where(np.isnan(values), np.nan, (values < low) | (values > high))

    sides = [f"{sign} {own:g}" for sign, own in (("<", low), (">", high)) if np.isfinite(own)]
    return Rule(name, f"{what} {', '.join(sides)}", fails, is_users=True)


@dataclass(frozen=True)
class Openings:
    """The classes that can be reserve, by their positions in the legend."""

    everywhere: tuple[int, ...]
    where_recoverable: tuple[int, ...]


def _closed_by_rule(land: Land, settings: ScreenSettings) -> dict[str, Sequence[int] | None]:
    legend = land.legend
    closed: dict[str, Sequence[int] | None] = {role: legend.roles.get(role) for role in ROLES}
    if settings.closed_classes:
        closed["closed_classes"] = legend.find(settings.closed_classes)
    known = {k for role in (*ROLES, "reclaimable") for k in legend.roles.get(role, ())}
    closed[NOT_RECLAIMABLE] = [k for k in range(len(legend)) if k not in known]
    return closed


def _class_rule(
    land: Land, name: str, classes: Sequence[int] | None, exceptions: Sequence[Area]
) -> Rule:
    if classes is None:
        return Rule(name, None)
    closed = np.isin(np.arange(256), classes)

    def fails(tile: Tile) -> NDArray[Any]:
        found = closed[land.last[tile.window]]
        for _, cells in exceptions:
            found &= ~cells[tile.window]
        return found

    value = ", ".join(map(land.legend.title, classes))
    if exceptions:
        layers = dict.fromkeys(layer for layer, _ in exceptions)
        value += EXCEPT_RECOVERABLE[land.legend.language] + ", ".join(layers)
    return Rule(name, value, fails)


def class_rules(
    land: Land, settings: ScreenSettings, recoverable: Sequence[Area]
) -> tuple[list[Rule], Openings]:
    closed = _closed_by_rule(land, settings)

    def closed_by(names: Collection[str]) -> set[int]:
        return {k for name in names for k in closed[name] or ()}

    waivable = closed_by(WAIVABLE) - closed_by(closed.keys() - WAIVABLE)
    opened = [
        waivable.intersection(pd.unique(land.last[cells]).tolist()) for _, cells in recoverable
    ]
    rules = []
    for name, classes in closed.items():
        exceptions = [
            area
            for area, found in zip(recoverable, opened, strict=True)
            if found.intersection(classes or ())
        ]
        rules.append(_class_rule(land, name, classes, exceptions))
    everywhere = set(range(len(land.legend))) - closed_by(closed)
    return rules, Openings(tuple(sorted(everywhere)), tuple(sorted(set().union(*opened))))


def note_openings(land: Land, openings: Openings, notes: Notes) -> None:
    everywhere, marked = (
        listing(map(land.legend.title, classes), 40)
        for classes in (openings.everywhere, openings.where_recoverable)
    )
    notes.add(
        f"Classes that can be reserve: {everywhere or 'none'}. "
        "The others are closed; land.reclaimable says which are open.",
        f"可作为后备资源的地类：{everywhere or '无'}。"
        "其余地类不作为后备资源；可开垦地类由 land.reclaimable 指定。",
    )
    if marked:
        notes.add(
            f"Where they are marked as recoverable, these can be reserve too: {marked}.",
            f"以下地类中标注为可恢复（即可恢复、工程恢复）的部分也可作为后备资源：{marked}。",
        )
    elif not everywhere:
        notes.add(
            "No class is known to be reclaimable, so no land is eligible and the reserve is left "
            "blank. List the classes that may become cropland in land.reclaimable, or set "
            "land.legend.",
            "没有已知可开垦的地类，因此没有符合条件的土地，耕地后备资源留空。"
            "请在 land.reclaimable 中列出可开垦为耕地的地类，或设置 land.legend。",
        )


def site_rules(land: Land, settings: ScreenSettings, red_lines: Sequence[Area]) -> list[Rule]:
    """The rules that hold whatever the class: slope and the red line."""
    slope = land.slope

    def too_steep(tile: Tile) -> NDArray[Any]:
        assert slope
        return np.heaviside(slope.values[tile.window] - settings.max_slope, 1)

    names = ", ".join(name for name, _ in red_lines)
    return [
        Rule("slope", f"≥ {settings.max_slope:g}°", too_steep) if slope else Rule("slope", None),
        within("red_line", names, [cells for _, cells in red_lines])
        if names
        else Rule("red_line", None),
    ]


@dataclass(frozen=True)
class Screen:
    land: Land
    applied: Sequence[Rule]
    failures: NDArray[np.int32]
    """Per cell, the sum of 2 ^ n over the positions n of the rules that it fails; or UNMAPPED."""
    openings: Openings | None = None
    """None for a screen that was not made from the classes' roles."""

    @property
    def has_open_class(self) -> bool:
        """If not, the reserve is unknown, which is not the same as zero."""
        openings = self.openings
        return openings is None or bool(openings.everywhere or openings.where_recoverable)

    @cached_property
    def eligible(self) -> NDArray[np.bool_]:
        return self.failures == 0

    def eligible_on(self, classes: ClassMap, tile: Tile) -> NDArray[np.bool_]:
        """On a map of another date. Recoverable land is left out, as it describes the last."""
        by_class = (*ROLES, "closed_classes", NOT_RECLAIMABLE)
        of_place = sum(2**bit for bit, rule in enumerate(self.applied) if rule.name not in by_class)
        is_open = np.isin(np.arange(256), self.openings.everywhere if self.openings else ())
        return is_open[classes[tile.window]] & (self.failures[tile.window] & of_place == 0)

    @property
    def rules(self) -> dict[str, str | None]:
        return {rule.name: rule.value for rule in self.applied}

    @property
    def not_applied(self) -> list[str]:
        return [rule.name for rule in self.applied if rule.value is None]

    def names(self, failures: int) -> str:
        return "; ".join(rule.name for bit, rule in enumerate(self.applied) if failures >> bit & 1)

    @cached_property
    def areas_ha(self) -> dict[int, float]:
        """For each combination of failures that occurs."""
        land = self.land
        found = np.unique(
            np.hstack(map_tiles(lambda t: pd.unique(self.failures[t.window].ravel()), land.shape))
        )
        areas = tally(
            lambda tile: [np.searchsorted(found, self.failures[tile.window])],
            [int((found != UNMAPPED).sum())],
            land.shape,
            land.metrics.areas_ha,
        )
        return dict(zip(found.tolist(), areas.tolist(), strict=False))

    @property
    def table(self) -> pd.DataFrame:
        """Per rule, the land that fails it, and the land that fails it alone."""
        areas = self.areas_ha
        rows = [
            (
                rule.name,
                rule.value,
                2**bit,
                sum(ha for own, ha in areas.items() if own >> bit & 1),
                areas.get(2**bit, 0),
            )
            for bit, rule in enumerate(self.applied)
        ]
        return pd.DataFrame(rows, columns=["rule", "applied_to", "code", "excluded_ha", "alone_ha"])

    def by_unit(self, of_pixel: NDArray[np.int32], units: NDArray[np.intp]) -> dict[str, Any]:
        """For some units of pixels: the eligible land, and the rules that any of the rest fails."""
        size, land = int(of_pixel.max()) + 1, self.land
        eligible, failures = np.zeros(size), np.zeros(size, np.int32)

        def add(tile: Tile) -> None:
            inside = land.mapped[tile.window]
            unit, fails = of_pixel[tile.window][inside], self.failures[tile.window][inside]
            np.add.at(eligible, unit, land.metrics.areas_ha(tile)[inside] * (fails == 0))
            np.bitwise_or.at(failures, unit[fails > 0], fails[fails > 0])

        map_tiles(add, land.shape, max_threads=1)
        kinds, positions = np.unique(failures[units], return_inverse=True)
        return {
            "eligible_ha": eligible[units],
            "fails": pd.Series(map(self.names, kinds)).to_numpy()[positions],
        }


def screen(
    land: Land, rules: Sequence[Rule], notes: Notes, openings: Openings | None = None
) -> Screen:
    # This rule comes last, so that it shifts the code of no other in the files that users read.
    rules = sorted(rules, key=lambda rule: rule.name == NOT_RECLAIMABLE)
    failures = np.empty(land.shape, np.int32)

    def test(tile: Tile) -> list[int]:
        found = [rule.fails(tile) if rule.fails else np.zeros(tile.shape, bool) for rule in rules]
        own = sum((each == 1) * np.int32(2**bit) for bit, each in enumerate(found))
        failures[tile.window] = own = np.where(land.mapped[tile.window], own, UNMAPPED)
        return [int(np.isnan(each[own == 0]).sum()) for each in found]

    for rule, unknown in zip(rules, np.sum(map_tiles(test, land.shape), axis=0), strict=True):
        if unknown:
            share = unknown / np.count_nonzero(failures == 0)
            lacking = ("value for it", "相应数值") if rule.is_users else ("elevation", "高程")
            notes.add(
                f"The {rule.name} rule could not be applied to {unknown:,} eligible cells "
                f"({share:.1%}), which have no {lacking[0]}.",
                f"{unknown:,} 个符合条件的像元（{share:.1%}）没有{lacking[1]}，"
                f"未能应用{rule.name if rule.is_users else '坡度'}规则。",
            )
    return Screen(land, rules, failures, openings)
