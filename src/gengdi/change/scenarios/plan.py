"""A land-use plan: conversions that it forces, and incentives for a class to grow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.change.suitability.costs import Costs
from gengdi.core.arrays import Indices, Mask
from gengdi.land.drivers import Driver
from gengdi.land.flows.permissions import Ban
from gengdi.land.maps import ClassMap, Land

FULL = 255  # This byte stands for a strength of 1.
SEED_REACH = 4  # A new town's incentive fades out over this many of its radii.


@dataclass(frozen=True)
class ForcedConversion:
    """Cells that have a class from a year on."""

    area: Mask
    target: int
    year: int


@dataclass(frozen=True)
class Incentive:
    """Cells in which some transitions are more likely, from a year on."""

    strengths: NDArray[np.uint8]
    transitions: Mask
    year: int


def fading_strengths(distances: NDArray[Any], radius: float, strength: float) -> NDArray[np.uint8]:
    left = np.clip((SEED_REACH - distances / radius) / (SEED_REACH - 1), 0, 1)
    return np.rint(left * (FULL * strength)).astype(np.uint8)


@dataclass(frozen=True)
class Plan:
    drivers: tuple[Driver, ...]
    """The drivers, with their planned versions."""
    forced: Sequence[ForcedConversion] = ()
    incentives: Sequence[Incentive] = ()

    @property
    def turning_years(self) -> set[int]:
        """The years in which a rule or a driver's version takes effect."""
        rules: list[ForcedConversion | Incentive] = [*self.forced, *self.incentives]
        return {rule.year for rule in rules}.union(*(driver.versions for driver in self.drivers))

    def carried_out(self, start: ClassMap, year: int) -> ClassMap:
        """The map with the forced conversions up to a year. A later one overrides an earlier."""
        for rule in sorted(self.forced, key=lambda rule: rule.year):
            if rule.year <= year:
                start = np.where(rule.area, np.uint8(rule.target), start)
        return start

    def locks(self, year: int, classes: int) -> list[Ban]:
        """Until its year, required land may become its class and no other."""
        others = ~np.eye(classes, dtype=bool)
        return [
            Ban(rule.area, np.tile(others[rule.target] | (rule.year <= year), (classes, 1)))
            for rule in self.forced
        ]

    def as_seen(self, land: Land, year: int) -> Land:
        """The model's input for the time after a year, with the conversions forced by then."""
        maps = {**land.maps, land.years[-1]: self.carried_out(land.last, year)}
        return replace(land, maps=maps, drivers=tuple(d.in_year(year) for d in self.drivers))

    def incentives_in(self, year: int) -> list[Incentive]:
        return [incentive for incentive in self.incentives if incentive.year <= year]


def with_incentives(
    costs: Costs, cells: Indices, start: ClassMap, incentives: Sequence[Incentive]
) -> Costs:
    """The costs of these cells, one row each, with each probability p made p ^ (1 - strength)."""
    for rule in incentives:
        strengths = rule.transitions[start.take(cells)] * rule.strengths.take(cells)[:, None]
        costs = (costs * (1 - strengths / np.float32(FULL))).astype(np.uint16)
    return costs
