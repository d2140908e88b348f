"""Predictions for every cell of a map, a tile at a time, and their summary per zone."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.core.arrays import Floats
from gengdi.geo.align import TileReader
from gengdi.geo.cell_metrics import CellMetrics
from gengdi.geo.crs.projected import ProjectedCRS
from gengdi.geo.grid import Grid, to_map, window_of
from gengdi.geo.zones import NO_ZONE, Zones
from gengdi.runtime.tiles import Tile, map_tiles
from gengdi.soil.distribution import ErrorDistribution
from gengdi.soil.maps.grades import Grades
from gengdi.soil.models.training import Locations, TrainingSet
from gengdi.soil.predictor import Prediction, Predictor

TILE_SHAPE = (256, 256)
UNMAPPED = 255
SUPPORT_COLOURS = ("#ebebeb", "#d55e00", "#0072b2")


class Support(IntEnum):
    """How a place's covariates stand to the samples'."""

    WITHIN = 0
    BEYOND = 1
    MISSING = 2


@dataclass(frozen=True)
class Area:
    """The cells to map."""

    grid: Grid
    metrics: CellMetrics
    plane: ProjectedCRS
    mapped: NDArray[np.bool_]
    zones: Zones


@dataclass(frozen=True)
class Maps:
    layers: dict[str, NDArray[np.float32]]
    """prediction, std, lower and upper; NaN outside the area."""
    support: NDArray[np.uint8]
    grades: NDArray[np.uint8] | None
    """Of the prediction. Their areas are not counted here, but summed from `errors`."""
    mean: float
    """Weighted by the cells' true areas."""
    errors: ErrorDistribution


def support_of(locations: Locations, training: TrainingSet) -> NDArray[np.uint8]:
    support = np.full(len(locations), Support.WITHIN, np.uint8)
    for own, sampled, categorical in zip(
        locations.covariates, training.locations.covariates, training.categorical, strict=True
    ):
        if categorical:
            support[~np.isin(own, sampled)] = Support.BEYOND
        else:
            support[(own < np.nanmin(sampled)) | (own > np.nanmax(sampled))] = Support.BEYOND
    support[np.isnan(locations.covariates).any(0)] = Support.MISSING
    return support


def make_maps(
    predictor: Predictor, area: Area, covariates: list[TileReader], grades: Grades | None
) -> Maps:
    shape = area.mapped.shape
    layers = {name: np.full(shape, np.nan, np.float32) for name in Prediction._fields}
    support = np.full(shape, UNMAPPED, np.uint8)

    def predict(tile: Tile) -> tuple[Any, ...]:
        inside = area.mapped[tile.window]
        if not inside.any():
            return np.empty((len(Prediction._fields), 0), np.float32), np.empty(0, np.uint8), 0, 0
        rows, columns = np.nonzero(inside)
        x, y = to_map(window_of(area.grid, tile), rows + 0.5, columns + 0.5, area.plane.crs)
        values = np.reshape([read(tile)[inside] for read in covariates], (len(covariates), len(x)))
        locations = Locations(x * area.plane.unit_m, y * area.plane.unit_m, values)
        found = np.array(predictor.predict(locations), np.float32)
        sizes = area.metrics.areas_ha(tile)[inside]
        return (
            found,
            support_of(locations, predictor.training),
            (found[0] * sizes).sum(),
            sizes.sum(),
        )

    def take(tile: Tile, found: tuple[Any, ...]) -> tuple[Any, ...]:
        inside = area.mapped[tile.window]
        support[tile.window][inside] = found[1]
        for layer, own in zip(layers.values(), found[0], strict=True):
            layer[tile.window][inside] = own
        return found[2:]

    options = {"label": "Mapping the soil", "take": take, "spread": True}
    total, size = np.sum(map_tiles(predict, shape, tile_shape=TILE_SHAPE, **options), 0)
    graded = grades.of(layers["prediction"]) if grades else None
    return Maps(layers, support, graded, float(total / size), predictor.errors)


def zone_table(maps: Maps, area: Area, grades: Grades | None) -> pd.DataFrame:
    """Means are weighted by the cells' true areas.

    A grade's area is the sum of each cell's area times its probability of that grade. Predictions
    are smoother than the soil, so counting their grades would erase the richest and the poorest.
    """
    zones = area.zones
    sums = np.zeros((2 + (len(grades.ranges) if grades else 0), len(zones.names)))

    def measure(tile: Tile) -> tuple[NDArray[np.intp], Floats]:
        index = zones.index[tile.window]
        inside = area.mapped[tile.window] & (index != NO_ZONE)
        zone, hectares = index[inside].astype(np.intp), area.metrics.areas_ha(tile)[inside]
        prediction, std = (maps.layers[name][tile.window][inside] for name in ("prediction", "std"))
        values: list[Any] = [1, prediction]
        if grades:
            values.extend(maps.errors.grade_probabilities(grades.thresholds, prediction, std))
        present = np.flatnonzero(np.bincount(zone))
        return present, np.array([np.bincount(zone, hectares * each)[present] for each in values])

    for present, found in map_tiles(measure, area.mapped.shape, tile_shape=TILE_SHAPE):
        sums[:, present] += found
    mapped_ha, weighted, *grades_ha = sums
    to_ha = 1 if area.metrics.has_scale else np.nan
    columns = {
        "zone": zones.names,
        "mean": weighted / mapped_ha,
        "mapped_ha": mapped_ha * to_ha,
        "mapped_share": zones.shares_in(area.mapped, area.grid),
    }
    graded = {f"grade_{grade}_ha": ha * to_ha for grade, ha in enumerate(grades_ha, 1)}
    return pd.DataFrame(columns | graded)
