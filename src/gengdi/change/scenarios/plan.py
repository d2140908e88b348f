"""What a plan asks of the future: land that must become a class, and land where it should."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gengdi.land.drivers import Driver
from gengdi.land.flows.permissions import Ban
from gengdi.land.maps import ClassMap, Land

FULL = 255  # a strength of 1
SEED_REACH = 4  # radii, over which a new town's pull fades


@dataclass(frozen=True)
class Order:
    """Cells that have a class from a year on."""

    area: NDArray[np.bool_]
    target: int
    year: int


@dataclass(frozen=True)
class Pull:
    strengths: NDArray[np.uint8]
    transitions: NDArray[np.bool_]
    year: int


def fading_strengths(
    distances: NDArray[np.float32], radius: float, strength: float
) -> NDArray[np.uint8]:
    left = np.clip((SEED_REACH - distances / radius) / (SEED_REACH - 1), 0, 1)
    return np.rint(left * (FULL * strength)).astype(np.uint8)


@dataclass(frozen=True)
class Plan:
    drivers: tuple[Driver, ...]
    """With the planned versions."""
    orders: Sequence[Order] = ()
    pulls: Sequence[Pull] = ()

    @property
    def turning_years(self) -> set[int]:
        dated: list[Order | Pull] = [*self.orders, *self.pulls]
        return {own.year for own in dated} | {year for own in self.drivers for year in own.versions}

    def orders_by(self, year: int) -> list[Order]:
        """Earliest first, so that a later one has the last word."""
        return sorted((own for own in self.orders if own.year <= year), key=lambda own: own.year)

    def carried_out(self, start: ClassMap, year: int) -> ClassMap:
        for order in self.orders_by(year):
            start = np.where(order.area, np.uint8(order.target), start)
        return start

    def locks(self, year: int, classes: int) -> list[Ban]:
        """Until its year, required land may become its class and no other."""
        others = ~np.eye(classes, dtype=bool)
        return [
            Ban(own.area, np.tile(others[own.target] | (own.year <= year), (classes, 1)))
            for own in self.orders
        ]

    def as_seen(self, land: Land, year: int) -> Land:
        """What a model is shown for the time after a year, with what is required by then."""
        maps = {**land.maps, land.years[-1]: self.carried_out(land.last, year)}
        return replace(land, maps=maps, drivers=tuple(own.in_year(year) for own in self.drivers))

    def pulls_in(self, year: int) -> list[Pull]:
        return [own for own in self.pulls if own.year <= year]


def pulled(
    costs: NDArray[np.uint16], cells: NDArray[np.intp], start: ClassMap, pulls: Sequence[Pull]
) -> NDArray[np.uint16]:
    """The costs of these cells, one row each, where a chance p has become p ^ (1 - strength)."""
    for pull in pulls:
        strengths = pull.transitions[start.take(cells)] * pull.strengths.take(cells)[:, None]
        costs = (costs * (1 - strengths / np.float32(FULL))).astype(np.uint16)
    return costs
