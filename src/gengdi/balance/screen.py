"""Which land may be turned into cropland at all."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gengdi.balance.settings import BalanceSettings
from gengdi.errors import InputError
from gengdi.geo.land import Land
from gengdi.geo.terrain import slope_degrees
from gengdi.geo.tiles import Tile, map_tiles
from gengdi.notes import Notes

CLOSED_ROLES = ("cropland", "built", "forest", "water")
HIGHEST_M = 9000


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
    legend, elevation = land.legend, land.elevation
    if elevation and (
        0 <= elevation.lowest < elevation.highest <= 1 or elevation.highest > HIGHEST_M
    ):
        raise InputError(
            f"land.elevation ({elevation.name}) runs from {elevation.lowest:.4g} to "
            f"{elevation.highest:.4g}, and slopes need heights in metres. List a rescaled model "
            "under `drivers` only; if the extreme is nodata, state it with `nodata`"
        )
    closed = np.any([legend.having(role) for role in CLOSED_ROLES], axis=0)
    eligible = np.empty(land.shape, bool)

    def test(tile: Tile) -> int:
        passed, unknown = land.mapped[tile.window] & ~closed[land.last[tile.window]], 0
        for _, inside in red_lines:
            passed &= ~inside[tile.window]
        if elevation:
            slopes = slope_degrees(elevation.values, land.ground, tile)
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
    rules = {
        role: ", ".join(map(legend.title, legend.roles[role])) if role in legend.roles else None
        for role in CLOSED_ROLES
    }
    rules["slope"] = f"≥ {settings.max_slope:g}°" if elevation else None
    rules["red_line"] = ", ".join(name for name, _ in red_lines) or None
    return Screen(eligible, rules)
