"""The land maps and drivers summarised onto the units, a tile of units at a time."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import correlate1d

from gengdi.geo.grid import extent_on, window_of
from gengdi.geo.kernels import near_distances_squared, summed_areas, window_counts
from gengdi.geo.legend import NO_CLASS
from gengdi.geo.summarise import combine
from gengdi.land.drivers import Driver
from gengdi.land.maps import ClassMap, Land
from gengdi.reserve.data.dataset import Period, Subject
from gengdi.reserve.data.units import NO_UNIT
from gengdi.reserve.models.base import Factor
from gengdi.runtime import tiles
from gengdi.runtime.tiles import Tile

T = TypeVar("T")
REACH = 32  # pixels, of the distance to cropland
EDGE_RADII = (1, 3)
RING = 3  # units around a tile: the reach of the widest neighbourhood
NEARBY, UNIT_CLASSES, AROUND, EARLIER = map(
    Factor, ("cropland_nearby", "own_classes", "class_shares", "earlier_map")
)


def map_factors(land: Land) -> list[Factor]:
    """Of each row of `Indicators.of_map`."""
    count, edges = len(land.legend), len(EDGE_RADII)
    by_class = [UNIT_CLASSES] * count + [NEARBY] * (count - len(land.legend.roles["cropland"]))
    return [NEARBY] * (edges + 2) + by_class + [AROUND] * count + [NEARBY] * edges


def given_factors(subject: Subject) -> list[Factor]:
    """Of each row of `Indicators.of_drivers`."""
    drivers = [own for own in subject.land.drivers for _ in range(1 if own.categorical else 2)]
    return [Factor(own.name, True, own.categorical) for own in drivers] + [
        Factor(own.name, True, own.categorical) for own in subject.declared
    ]


@dataclass(frozen=True)
class Indicators:
    """Units at the start of a period. The last axis of every field runs over the units."""

    of_map: NDArray[np.float32]
    """Shares: of each class, of its surroundings, and of open land beside cropland."""
    since_previous: NDArray[np.float32]
    """Shares that changed since the map before; all 0 if there is none."""
    since_older: NDArray[np.float32]
    """The same since the map before that, or since the previous one if there is none."""
    of_drivers: NDArray[np.float64]
    """A quantity's mean and standard deviation; a category's mode. Then the declared ones."""
    open_ha: NDArray[np.float64]
    """Land that is not cropland, and so could become it."""

    @property
    def edge(self) -> NDArray[np.float32]:
        """How much open land lies beside cropland: the naive predictor."""
        return self.of_map[0]

    @property
    def lately_lost(self) -> NDArray[np.float32]:
        """The share that is open now and was cropland on the map before."""
        return self.since_previous[0]

    def take(self, units: NDArray[Any]) -> Self:
        # Unlike indexing, `take` keeps each row in one piece.
        at = np.flatnonzero(units) if units.dtype == bool else units
        return type(self)(*(getattr(self, each.name).take(at, -1) for each in fields(self)))

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        names = [each.name for each in fields(cls)]
        return cls(*(np.concatenate([getattr(p, name) for p in parts], axis=-1) for name in names))


class UnitTile:
    """A tile of units with a ring of their neighbours, and the pixels inside them."""

    def __init__(self, subject: Subject, tile: Tile) -> None:
        land, units = subject.land, subject.units
        self._subject, self._land, self._tile, self._ring = subject, land, tile, tile.grown(RING)
        self._pixels = extent_on(window_of(units.grid, self._ring), land.grid, 2).clipped(
            land.shape
        )
        numbers = units.of_pixel[self._pixels.window]
        rows, columns = np.divmod(numbers, units.shape[1])
        rows, columns = rows - self._ring.top, columns - self._ring.left
        height, width = self._ring.shape
        inside = (numbers != NO_UNIT) & (rows >= 0) & (rows < height)
        inside &= (columns >= 0) & (columns < width)
        self._inside = inside
        self._unit = (rows * width + columns)[inside].astype(np.intp)
        self._cropland = land.legend.having("cropland")
        self._summaries: dict[int, list[NDArray[np.float64]]] = {}
        self.mapped = self._own(self._sum()) > 0
        """Per unit of the tile, along the rows: whether it holds a mapped pixel."""

    def _sum(self, values: NDArray[Any] | None = None) -> NDArray[Any]:
        size = int(np.prod(self._ring.shape))
        return np.bincount(self._unit, values, size).reshape(self._ring.shape)

    def _sum_by(self, kinds: NDArray[Any], count: int, values: Any = None) -> NDArray[Any]:
        """One plane per kind of pixel. Kinds from `count` up are left out."""
        size = int(np.prod(self._ring.shape))
        planes = np.minimum(kinds.astype(np.intp), count) * size + self._unit
        return np.bincount(planes, values, (count + 1) * size).reshape(-1, *self._ring.shape)[:-1]

    @staticmethod
    def _own(planes: NDArray[Any]) -> NDArray[Any]:
        return planes[..., RING:-RING, RING:-RING].reshape(*planes.shape[:-2], -1)

    def _read(self, cells: tiles.Cells) -> NDArray[Any]:
        return cells[self._pixels.window][self._inside]

    def _is_open(self, classes: ClassMap) -> NDArray[np.bool_]:
        return (classes != NO_CLASS) & ~self._cropland[classes]

    @cached_property
    def _areas_ha(self) -> NDArray[np.float64]:
        return self._land.metrics.areas_ha(self._pixels)[self._inside]

    def _drivers(self, year: int) -> NDArray[np.float64]:
        planes = []
        for driver in self._land.until(year).drivers:
            if id(driver.values) not in self._summaries:
                self._summaries[id(driver.values)] = self._summary(driver)
            planes += self._summaries[id(driver.values)]
        declared = [own.values[self._tile.window].ravel() for own in self._subject.declared]
        return np.reshape([*map(self._own, planes), *declared], (-1, len(self.mapped)))

    def _summary(self, driver: Driver) -> list[NDArray[np.float64]]:
        values = self._read(driver.values).astype(np.float64)
        known = ~np.isnan(values)
        if driver.categorical:
            size = int(np.prod(self._ring.shape))
            return [
                combine("mode", self._unit, values, known * 1.0, size).reshape(self._ring.shape)
            ]
        with np.errstate(invalid="ignore"):
            count = self._sum(known)
            mean = self._sum(np.nan_to_num(values)) / count
            squares = self._sum(np.nan_to_num(values - mean.ravel()[self._unit]) ** 2)
            return [mean, np.sqrt(squares / count)]

    def inflow_ha(self, period: Period) -> NDArray[np.float64]:
        """New cropland per unit; NaN where no pixel is mapped at all of the period's dates."""
        before, *after = maps = [self._read(self._land.maps[year]) for year in period]
        gained = self._is_open(before) & self._cropland[after].all(axis=0)
        seen = self._own(self._sum(np.max(maps, axis=0) != NO_CLASS)) > 0
        inflow, subject = self._own(self._sum(gained * self._areas_ha)), self._subject
        if subject.given_inflow_ha is not None:
            inflow = subject.given_inflow_ha[self._tile.window].ravel()
        return np.where(seen, inflow * (inflow >= subject.least_ha * (1 - 1e-3)), np.nan)

    def indicators(self, year: int) -> Indicators:
        """From that year's map and the maps before it."""
        *older, now = self._land.until(year).maps.values()
        classes = self._read(now)
        mapped = self._sum(classes != NO_CLASS)
        changes = [self._changes(self._read(each), classes, mapped) for each in older[-2:]]
        changes = changes or [0 * self._changes(classes, classes, mapped)]
        return Indicators(
            self._state(now, classes, mapped),
            changes[-1],
            changes[0],
            self._drivers(year),
            self._own(self._sum(self._is_open(classes) * self._areas_ha)),
        )

    def _state(self, now: ClassMap, classes: ClassMap, mapped: NDArray[Any]) -> NDArray[np.float32]:
        count, is_open = len(self._land.legend), self._is_open(classes)
        cropland = self._cropland[self._pixels.read(now, REACH, NO_CLASS)]
        rows, columns = np.nonzero(self._inside)
        at = rows + REACH, columns + REACH
        distance = np.sqrt(near_distances_squared(cropland, REACH)[at]) / REACH
        tables = summed_areas((~cropland).view(np.uint8), 1)[:1]
        edges = [window_counts(tables, *at, r)[0] * is_open / (2 * r + 1) ** 2 for r in EDGE_RADII]
        highest = np.zeros((len(edges), *self._ring.shape), np.float32)
        for plane, edge in zip(highest, edges, strict=True):
            np.maximum.at(plane.ravel(), self._unit, edge.astype(np.float32))
        per_class = self._sum_by(classes, count)
        sums = [
            *(self._sum(each) for each in (*edges, is_open, distance * (classes != NO_CLASS))),
            *per_class,
            *self._sum_by(classes, count, edges[0])[~self._cropland[:count]],
        ]
        planes = [*_shares(sums, mapped), *_shares(per_class, mapped, 1), *highest]
        return self._own(np.array(planes, np.float32))

    def _changes(
        self, before: ClassMap, now: ClassMap, mapped: NDArray[Any]
    ) -> NDArray[np.float32]:
        changed, was_open = (before != now) & (before != NO_CLASS), self._is_open(before)
        lost = self._sum(self._is_open(now) & self._cropland[before])
        gained = self._sum(was_open & self._cropland[now])
        planes = [
            *_shares([lost, gained, self._sum(changed & was_open & self._is_open(now))], mapped),
            *_shares([lost, gained], mapped, 1),
            *_shares(self._sum_by(now, len(self._land.legend), changed), mapped, RING),
            np.ones(self._ring.shape),
        ]
        return self._own(np.array(planes, np.float32))


def _shares(sums: Any, pixels: NDArray[Any], radius: int = 0) -> NDArray[np.float64]:
    """Sums per unit as shares of the mapped pixels, over the units within a radius."""
    planes = np.array([*sums, pixels], np.float64)
    for axis in (1, 2) if radius else ():
        planes = correlate1d(planes, np.ones(2 * radius + 1), axis, mode="constant")
    return planes[:-1] / np.maximum(planes[-1], 1)


def map_unit_tiles(
    work: Callable[[Tile], T], subject: Subject, label: str, **options: Any
) -> list[Any]:
    """Over tiles of units that hold about as many pixels as an ordinary tile."""
    land, units = subject.land, subject.units
    side = (np.prod(land.shape) / np.prod(units.shape)) ** 0.5
    height, width = (max(1, round(size / max(side, 2))) for size in tiles.TILE_SHAPE)
    return tiles.map_tiles(
        work, units.shape, label=label, tile_shape=(height, width), spread=True, **options
    )
