"""The features of a cell: its neighbourhood on the land maps, and the drivers."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gengdi.core.arrays import Indices
from gengdi.geo.kernels import near_distances_squared, summed_areas, window_counts
from gengdi.geo.legend import NO_CLASS
from gengdi.land.drivers import Driver
from gengdi.land.maps import Land
from gengdi.learn.classifier import Matrix
from gengdi.runtime.state import stateful
from gengdi.runtime.tiles import Tile

RADII = (1, 2, 4, 8, 16, 64)
EARLIER_RADII = (1, 4, 16)
MAX_DISTANCE = 32  # Beyond this many cells, the widest share says more than a distance.
HALO = max(RADII)
RELIEF_RADIUS = 4
# An earlier map has classification errors, so within one cell it is averaged with the one before.
OLDER_WEIGHT = 0.4
DISTANCE_SCALE = (np.log1p(np.sqrt(np.arange(MAX_DISTANCE**2 + 1))) / 4).astype(np.float32)


@stateful("change.factor", name="name", is_driver="is_driver")
class Factor(NamedTuple):
    """A group of features, as reported: a driver, or a part of the land maps."""

    name: str
    is_driver: bool = False


SHARES, DISTANCES, EARLIER = map(Factor, ("class_shares", "class_distances", "earlier_map"))


def has_earlier_map(land: Land) -> bool:
    """Whether any period has a map before its start, so that a model can learn from that too."""
    return len(land.maps) > 2


def map_factors(classes: int, with_earlier: bool) -> list[Factor | None]:
    """The factor of each feature of `MapFeatures`, which come in blocks of one row per class.

    The first block is the cell's class, and has no factor. Nor has the last row, which flags
    that there is an earlier map.
    """
    blocks = [None, *[SHARES] * len(RADII), DISTANCES]
    if with_earlier:
        blocks += [EARLIER] * (1 + len(EARLIER_RADII))
    factors = [factor for factor in blocks for _ in range(classes)]
    return [*factors, None] if with_earlier else factors


def rows_per_class(factors: Sequence[Hashable]) -> int:
    """The number of blocks after the first."""
    return sum(map(factors.count, (SHARES, DISTANCES, EARLIER))) // factors.count(DISTANCES)


def _root_shares(
    tables: NDArray[np.uint16], at: tuple[Indices, ...], radius: int, out: Matrix | None = None
) -> Matrix:
    """The square root of each class's share around the cells in these rows and columns."""
    counts = window_counts(tables, at[0], at[1], radius)
    shares = counts[:-1]
    shares /= counts[-1]
    return np.sqrt(shares, out=shares if out is None else out)


class MapFeatures:
    """For a tile: class, class shares at several radii, distances, and how these last changed."""

    def __init__(self, tile: Tile, land: Land, with_earlier: bool) -> None:
        (*earlier, start), classes = land.maps.values(), len(land.legend)
        self._classes = np.arange(classes, dtype=np.uint8)[:, None]
        self._with_earlier = with_earlier
        self._start = tile.read(start, HALO, NO_CLASS)
        self._tables = summed_areas(self._start, classes)
        near = tile.read(start, MAX_DISTANCE, NO_CLASS)
        distances = [near_distances_squared(near == k, MAX_DISTANCE) for k in range(classes)]
        self._distances = np.stack(distances)
        self._earlier = []
        for earlier_map in earlier[:-3:-1] if with_earlier else ():
            before = tile.read(earlier_map, HALO, NO_CLASS)
            before = np.where((before == NO_CLASS) | (self._start == NO_CLASS), self._start, before)
            self._earlier.append((before, summed_areas(before, classes)))

    def write(self, rows: Indices, columns: Indices, out: Matrix) -> None:
        """Fills one column of `out` for each mapped cell, given by its place in the tile."""
        count = len(self._classes)
        blocks = (out[top : top + count] for top in range(0, len(out), count))
        near = (rows + MAX_DISTANCE) * self._distances.shape[2] + columns + MAX_DISTANCE
        at = rows + HALO, columns + HALO

        one_hot = next(blocks)
        one_hot[:] = self._start[at] == self._classes
        shares = {radius: next(blocks) for radius in RADII}
        for radius, block in shares.items():
            _root_shares(self._tables, at, radius, block)
        squares = self._distances.reshape(count, -1).take(near, axis=1)
        DISTANCE_SCALE.take(squares, out=next(blocks), mode="clip")

        def earlier_shares(lag: int, radius: int) -> Matrix:
            classes, tables = self._earlier[lag]
            if radius == 0:
                return (classes[at] == self._classes).astype(np.float32)
            return _root_shares(tables, at, radius)

        if self._earlier:
            for radius in (0, *EARLIER_RADII):
                before = earlier_shares(0, radius)
                if radius <= 1 and len(self._earlier) > 1:
                    before += OLDER_WEIGHT * (earlier_shares(1, radius) - before)
                np.subtract(before, shares.get(radius, one_hot), out=next(blocks))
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
