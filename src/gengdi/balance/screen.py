"""Which land may be turned into cropland at all."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gengdi.balance.settings import BalanceSettings
from gengdi.errors import listing
from gengdi.geo.land import Land
from gengdi.geo.tiles import Tile, map_tiles
from gengdi.notes import Notes

CLOSED_ROLES = ("cropland", "built", "forest", "water")


@dataclass(frozen=True)
class Screen:
    eligible: NDArray[np.bool_]
    rules: dict[str, str | None]
    """Each rule's value as applied; None where the project gives nothing to apply it to."""

    @property
    def not_applied(self) -> list[str]:
        return [rule for rule, value in self.rules.items() if value is None]


def screen(
    land: Land,
    settings: BalanceSettings,
    red_lines: Sequence[tuple[str, NDArray[np.bool_]]],
    notes: Notes,
) -> Screen:
    legend, slope = land.legend, land.slope
    closed = np.any([legend.having(role) for role in CLOSED_ROLES], axis=0)
    eligible = np.empty(land.shape, bool)

    def test(tile: Tile) -> int:
        passed, unknown = land.mapped[tile.window] & ~closed[land.last[tile.window]], 0
        for _, inside in red_lines:
            passed &= ~inside[tile.window]
        if slope:
            slopes = slope.values[tile.window]
            passed &= ~(slopes >= settings.max_slope)
            unknown = int(np.count_nonzero(passed & np.isnan(slopes)))
        eligible[tile.window] = passed
        return unknown

    if unknown := sum(map_tiles(test, land.shape)):
        share = unknown / np.count_nonzero(eligible)
        notes.add(
            f"The slope rule could not be applied to {unknown:,} eligible cells ({share:.1%}), "
            "which have no elevation.",
            f"{unknown:,} 个符合条件的像元（{share:.1%}）没有高程，未能应用坡度规则。",
        )
    open_classes = listing((legend.title(k) for k in np.flatnonzero(~closed[: len(legend)])), 40)
    notes.add(
        f"Classes that can be reserve: {open_classes or 'none'}. "
        "land.built, land.forest and land.water rule out the others.",
        f"可作为后备资源的地类：{open_classes or '无'}。"
        "其余地类由 land.built、land.forest 和 land.water 排除。",
    )
    rules = {
        role: ", ".join(map(legend.title, legend.roles[role])) if role in legend.roles else None
        for role in CLOSED_ROLES
    }
    rules["slope"] = f"≥ {settings.max_slope:g}°" if slope else None
    rules["red_line"] = ", ".join(name for name, _ in red_lines) or None
    return Screen(eligible, rules)
