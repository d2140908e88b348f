"""A trained inflow model over all units, a tile at a time, with the reasons for some scores."""

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.learn.importance import as_shares
from gengdi.reserve.data.dataset import Subject
from gengdi.reserve.data.indicators import UnitTile, given_factors, map_unit_tiles
from gengdi.reserve.inflow import InflowModel, Scores
from gengdi.reserve.models.base import Factor
from gengdi.runtime.rng import Purpose, make_key, uniforms
from gengdi.runtime.tiles import Tile

TOP, EXPLAINED = 20, 1000
ProjectedCRS = NDArray[np.float32]


@dataclass(frozen=True)
class Mapped:
    chances: ProjectedCRS
    """Per unit, that it gains any cropland; NaN outside the mapped area."""
    expected_ha: ProjectedCRS
    open_ha: ProjectedCRS
    drivers: dict[str, NDArray[np.float64]]
    """Each one's mean or mode, for the mapped units."""
    importance: dict[Factor, float]
    """Shares of the mean effect on the log-odds, largest first."""
    top: dict[int, dict[Factor, float]]
    """For the likeliest units, by their numbers, what each factor adds to the log-odds."""


def map_units(subject: Subject, model: InflowModel, reach: int, seed: int) -> Mapped:
    units, year = subject.units, subject.land.years[-1]
    mapped, factors = units.mapped, given_factors(subject)
    rows = [factors.index(own) for own in dict.fromkeys(factors)][: len(subject.land.drivers)]
    planes, drivers = np.zeros((4, *units.shape), np.float32), np.zeros((len(rows), *units.shape))
    drawn = EXPLAINED / mapped.sum()

    def predict(tile: Tile) -> tuple[Any, ...] | None:
        if not mapped[tile.window].any():
            return None
        around = tile.grown(reach).clipped(units.shape)
        own, inner = UnitTile(subject, around), np.zeros(around.shape, bool)
        inner[tile.within(around)] = True
        indicators, wanted = own.indicators(year).take(own.mapped), inner.ravel()[own.mapped]
        numbers = around.cell_numbers(units.shape[1]).ravel()[own.mapped]
        scores = model.score(indicators, numbers, wanted)
        found = np.array([*astuple(scores), indicators.open_ha[wanted]], np.float32)

        possible = wanted & (indicators.open_ha > 0)
        at_random = possible & (uniforms(make_key(seed, Purpose.EXPLAINING), numbers) < drawn)
        explained = at_random.copy()
        explained[
            np.flatnonzero(possible)[_ranked(found, np.flatnonzero(possible[wanted]))[:TOP]]
        ] = True
        effects = model.effects(indicators, numbers, explained)
        reasons = [
            (number, is_drawn, dict(zip(model.factors, own.tolist(), strict=True)))
            for number, is_drawn, own in zip(
                numbers[explained].tolist(), at_random[explained], effects.T, strict=True
            )
        ]
        return numbers[wanted], found, indicators.of_drivers[rows][:, wanted], reasons

    def take(_: Tile, found: tuple[Any, ...] | None) -> list[Any]:
        if found is None:
            return []
        at = np.divmod(found[0], units.shape[1])
        planes[:, *at], drivers[:, *at] = found[1:3]
        return found[3]

    reasons = map_unit_tiles(predict, subject, "Scoring units", take=take)
    explained = sorted(each for own in reasons for each in own)
    scores = Scores(*planes[:3, mapped])
    chances, expected_ha = np.full((2, *units.shape), np.nan, np.float32)
    chances[mapped] = scores.chances()
    expected_ha[mapped] = chances[mapped] * scores.area_given_inflow_ha
    sizes = {
        f: sum(abs(own[f]) for _, is_drawn, own in explained if is_drawn) for f in model.factors
    }
    top = _ranked(planes, np.array([number for number, *_ in explained], np.intp))[:TOP]
    return Mapped(
        chances,
        expected_ha,
        planes[3].copy(),
        {
            own.name: values[mapped]
            for own, values in zip(subject.land.drivers, drivers, strict=True)
        },
        as_shares(sizes),
        {explained[i][0]: explained[i][2] for i in top},
    )


def _ranked(planes: ProjectedCRS, numbers: NDArray[np.intp]) -> NDArray[np.intp]:
    return np.argsort(-planes[0].take(numbers) - planes[1].take(numbers), kind="stable")
