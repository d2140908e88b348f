"""The cells that a suitability model learns from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.change.suitability.features import (
    MapFeatures,
    driver_columns,
    driver_factors,
    map_factors,
)
from gengdi.change.suitability.interface import Record
from gengdi.geo.legend import NO_CLASS
from gengdi.land.maps import Land
from gengdi.learn.classifier import Matrix
from gengdi.runtime.rng import Purpose, make_key, uniforms
from gengdi.runtime.tiles import Tile, map_tiles

SAMPLE_CELLS = 250_000
MAX_VALUES = 60_000_000  # cells x features: bounds memory where there are many classes


@dataclass(frozen=True)
class Sample:
    """Cells of all periods, in an order that does not depend on the tiles."""

    map_features: Matrix
    driver_columns: list[NDArray[Any]]
    period: NDArray[np.intp]
    source: NDArray[np.uint8]
    target: NDArray[np.uint8]


def sees_earlier(land: Land) -> bool:
    """Whether any period has a map before it, from which to learn what that map tells."""
    return len(land.maps) > 2


def _chances(transitions: NDArray[np.int64], cells: float) -> NDArray[np.float64]:
    """Each transition is drawn by the square root of its size, so that rare ones are learned."""
    weights = np.sqrt(transitions)
    table = np.zeros((NO_CLASS + 1, NO_CLASS + 1))
    count = len(transitions)
    table[:count, :count] = cells / max(weights.sum(), 1) / np.maximum(weights, 1)
    return table


def draw_sample(record: Record) -> Sample:
    land, seed, classes = record.land, record.seed, len(record.land.legend)
    width = len(map_factors(classes, sees_earlier(land)))
    cells = min(SAMPLE_CELLS, MAX_VALUES // (width + len(driver_factors(land.drivers))))
    chances = [_chances(own, cells / len(record.starts)) for own in record.transitions]

    def draw(tile: Tile) -> list[tuple[NDArray[Any], ...]]:
        parts, numbers = [], tile.cell_numbers(land.shape[1])
        drivers, read_for = [], None
        for period, (then, end) in enumerate(zip(record.starts, record.outcomes, strict=True)):
            *earlier, start = then.maps.values()
            source, target = start[tile.window], end[tile.window]
            draws = uniforms(
                make_key(seed, Purpose.CHANGE_SAMPLE, period), numbers.ravel()
            ).reshape(tile.shape)
            at = rows, columns = np.nonzero(draws < chances[period][source, target])
            if not len(rows):
                continue
            if read_for != (versions := [id(driver.values) for driver in then.drivers]):
                drivers, read_for = driver_columns(then, tile), versions
            features = np.empty((width, len(rows)), np.float32)
            MapFeatures(tile, start, earlier, classes, sees_earlier(land)).write(
                rows, columns, features
            )
            labels = np.full(len(rows), period), source[at], target[at]
            parts.append((numbers[at], *labels, features, *(each[at] for each in drivers)))
        return parts

    drawn = map_tiles(draw, land.shape, label="Sampling cells", spread=True)
    parts = [part for own in drawn for part in own]
    numbers, period, source, target, features, *drivers = (
        np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)
    )
    del parts, drawn
    order = np.lexsort((numbers, period))
    return Sample(
        features.take(order, axis=1),
        [each[order] for each in drivers],
        period[order],
        source[order],
        target[order],
    )
