"""What a suitability model sees of a cell."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gengdi.geo.kernels import near_distances_squared, summed_areas, window_counts
from gengdi.geo.legend import NO_CLASS
from gengdi.land.drivers import Driver
from gengdi.land.maps import ClassMap, Land
from gengdi.learn.classifier import Matrix
from gengdi.runtime.state import stateful
from gengdi.runtime.tiles import Tile

RADII = (1, 2, 4, 8, 16, 64)
EARLIER_RADII = (1, 4, 16)
REACH = 32  # cells; beyond it the widest share says more than a distance
HALO = max(RADII)
RELIEF_RADIUS = 4
# Any one earlier map has its own errors, so in a cell and its neighbours the one before has a say.
OLDER_WEIGHT = 0.4
DISTANCE_SCALE = (np.log1p(np.sqrt(np.arange(REACH**2 + 1))) / 4).astype(np.float32)

Positions = NDArray[np.intp]


@stateful("change.factor", name="name", is_driver="is_driver")
class Factor(NamedTuple):
    """A group of features, as reported: a driver, or a part of the land maps."""

    name: str
    is_driver: bool = False


SHARES, DISTANCES, EARLIER = map(Factor, ("class_shares", "class_distances", "earlier_map"))


def map_factors(classes: int, with_earlier: bool) -> list[Factor | None]:
    """The factor of each feature of `MapFeatures`, which come in blocks of one row per class.

    The first block, the cell's own class, has none. Nor has the last row, whether there is an
    earlier map.
    """
    blocks = [None, *[SHARES] * len(RADII), DISTANCES]
    blocks += [EARLIER] * (1 + len(EARLIER_RADII)) * with_earlier
    return [factor for factor in blocks for _ in range(classes)] + [None] * with_earlier


def rows_per_class(factors: Sequence[Hashable]) -> int:
    """The number of blocks after the first."""
    return sum(map(factors.count, (SHARES, DISTANCES, EARLIER))) // factors.count(DISTANCES)


def _root_shares(
    tables: NDArray[np.uint16],
    rows: Positions,
    columns: Positions,
    radius: int,
    out: Matrix | None = None,
) -> Matrix:
    counts = window_counts(tables, rows, columns, radius)
    shares = counts[:-1]
    shares /= counts[-1]
    return np.sqrt(shares, out=shares if out is None else out)


class MapFeatures:
    """For a tile: class, class shares at several radii, distances, and how these last changed."""

    def __init__(
        self,
        tile: Tile,
        now: ClassMap,
        earlier: Sequence[ClassMap],
        classes: int,
        with_earlier: bool,
    ) -> None:
        self._classes, self._with_earlier = (
            np.arange(classes, dtype=np.uint8)[:, None],
            with_earlier,
        )
        self._now = tile.read(now, HALO, NO_CLASS)
        self._tables = summed_areas(self._now, classes)
        near = tile.read(now, REACH, NO_CLASS)
        self._distances = np.stack(
            [near_distances_squared(near == k, REACH) for k in range(classes)]
        )
        self._earlier = []
        for each in earlier[:-3:-1] if with_earlier else ():
            before = tile.read(each, HALO, NO_CLASS)
            before = np.where((before == NO_CLASS) | (self._now == NO_CLASS), self._now, before)
            self._earlier.append((before, summed_areas(before, classes)))

    def write(self, rows: Positions, columns: Positions, out: Matrix) -> None:
        """Fills one column of `out` for each mapped cell, given by its place in the tile."""
        count = len(self._classes)
        blocks = (out[top : top + count] for top in range(0, len(out), count))
        near = (rows + REACH) * self._distances.shape[2] + columns + REACH
        rows, columns = rows + HALO, columns + HALO

        own = next(blocks)
        own[:] = self._now[rows, columns] == self._classes
        shares = {radius: next(blocks) for radius in RADII}
        for radius, block in shares.items():
            _root_shares(self._tables, rows, columns, radius, block)
        squares = self._distances.reshape(count, -1).take(near, axis=1)
        DISTANCE_SCALE.take(squares, out=next(blocks), mode="clip")

        def earlier_shares(lag: int, radius: int) -> Matrix:
            classes, tables = self._earlier[lag]
            if radius == 0:
                return (classes[rows, columns] == self._classes).astype(np.float32)
            return _root_shares(tables, rows, columns, radius)

        if self._earlier:
            for radius in (0, *EARLIER_RADII):
                before = earlier_shares(0, radius)
                if radius <= 1 and len(self._earlier) > 1:
                    before += OLDER_WEIGHT * (earlier_shares(1, radius) - before)
                np.subtract(before, shares.get(radius, own), out=next(blocks))
            out[-1] = 1
        elif self._with_earlier:
            for block in blocks:
                block[:] = 0


def driver_factors(drivers: Sequence[Driver]) -> list[tuple[Factor, bool]]:
    """The factor of each of `driver_columns`, and whether it holds categories."""
    return [
        (Factor(driver.name, is_driver=True), driver.categorical)
        for driver in drivers
        for _ in range(1 if driver.categorical else 3)
    ]


def driver_columns(land: Land, tile: Tile) -> list[NDArray[Any]]:
    """Each driver over a tile. A quantity also gives its gradient and its local prominence."""
    columns, r = [], RELIEF_RADIUS
    height, width = tile.shape
    for driver in land.drivers:
        around = tile.read(driver.values, r, np.nan)

        def shifted(down: int, right: int, values: NDArray[Any] = around) -> NDArray[Any]:
            return values[r + down : r + down + height, r + right : r + right + width]

        columns.append(shifted(0, 0))
        if not driver.categorical:
            across, down = shifted(0, 1) - shifted(0, -1), shifted(1, 0) - shifted(-1, 0)
            ring = [(-r, 0), (r, 0), (0, -r), (0, r), (-2, -2), (-2, 2), (2, -2), (2, 2)]
            prominence = shifted(0, 0) - sum(shifted(*step) for step in ring) / len(ring)
            columns += [abs(across) + abs(down), prominence]
    return columns
