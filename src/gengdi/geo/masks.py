"""Areas, such as a red line or a boundary, as masks on the grid."""

from collections.abc import Callable
from dataclasses import replace
from math import prod

import geopandas as gpd
import numpy as np
import pandas as pd
from affine import Affine
from numpy.typing import NDArray

from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.core.text import fold
from gengdi.geo.align import READ_SHAPE, aligned
from gengdi.geo.grid import Grid, extent_on, shape_of, window_of
from gengdi.geo.io.layers import Opened
from gengdi.geo.io.raster import Raster
from gengdi.geo.settings import AreaLayer
from gengdi.geo.vector import Vector, burn, tile_burner
from gengdi.runtime.tiles import Tile, map_tiles

MIN_CELLS_SAVED = 250_000  # short of this, results are more useful on the whole of their grid

MaskReader = Callable[[Tile], NDArray[np.bool_]]


def mask_reader(opened: Opened, layer: AreaLayer, grid: Grid, notes: Notes) -> MaskReader:
    """For a grid that is too large to hold whole."""
    if isinstance(opened, Raster):
        read = _raster_mask(opened, layer, grid, notes)
    else:
        shapes = _chosen_shapes(opened, layer, grid)
        read = tile_burner(shapes, np.ones(len(shapes), np.uint8), grid, 0)
    return lambda tile: read(tile) != layer.outside


def read_mask(
    opened: Opened, layer: AreaLayer, grid: Grid, mapped: NDArray[np.bool_], notes: Notes
) -> NDArray[np.bool_]:
    if isinstance(opened, Raster):
        mask, read = np.empty(shape_of(grid), bool), _raster_mask(opened, layer, grid, notes)
        map_tiles(read, mask.shape, into=mask, tile_shape=READ_SHAPE)
    else:
        mask = burn(_chosen_shapes(opened, layer, grid), grid) > 0
    if not (mask & mapped).any():
        raise _misses(layer)
    return ~mask if layer.outside else mask


def window_of_area(opened: Opened, layer: AreaLayer, grid: Grid) -> Tile:
    """The part of the grid that holds an area; all of it, unless that saves much."""
    whole = Tile(0, 0, *shape_of(grid))
    if layer.outside or prod(whole.shape) <= MIN_CELLS_SAVED:
        return whole
    if isinstance(opened, Raster):
        opened = opened.cut(extent_on(grid, opened.grid).clipped(opened.shape))
        read = _raster_mask(opened, layer, opened.grid, Notes())

        def corners(tile: Tile) -> list[tuple[int, int]]:
            rows, columns = np.nonzero(read(tile)) + np.array([[tile.top], [tile.left]])
            return (
                [(rows.min(), columns.min()), (rows.max() + 1, columns.max() + 1)]
                if len(rows)
                else []
            )

        found = map_tiles(
            corners, opened.shape, label=f"Reading {opened.name}", tile_shape=READ_SHAPE
        )
        if not (points := [point for pair in found for point in pair]):
            raise _misses(layer)
        box = window_of(opened.grid, Tile(*np.min(points, 0).tolist(), *np.max(points, 0).tolist()))
    else:
        west, south, east, north = _chosen_shapes(opened, layer, grid).total_bounds
        box = Grid((1, 1), Affine(east - west, 0, west, 0, south - north, north), grid.crs)
    if (window := extent_on(box, grid).clipped(whole.shape)).is_empty:
        raise _misses(layer)
    saved = prod(whole.shape) - prod(window.shape)
    return window if saved > max(MIN_CELLS_SAVED, prod(window.shape)) else whole


def _misses(layer: AreaLayer) -> InputError:
    cells = f"no cell of value {listing(layer.value)}" if layer.value else "no part of it"
    return InputError(f"{cells} lies in the mapped area. Check its coordinate system and values")


def _raster_mask(raster: Raster, layer: AreaLayer, grid: Grid, notes: Notes) -> MaskReader:
    values: list[float] = []
    for value in layer.value:
        codes = [code for code, name in raster.names.items() if fold(name) == fold(value)]
        values += codes or [pd.to_numeric(value, "coerce")]
    if not values or np.isnan(values).any():
        raise InputError(
            "a raster must name the value that marks the area, as in "
            f'{{ path = "{raster.name}", value = 0 }}. Masks made for PLUS and FLUS use 0'
        )
    if raster.nodata in values:
        raster = replace(raster, nodata=None)
    read = aligned(raster, grid, True, notes)
    return lambda tile: np.isin(read(tile), values)


def chosen_rows(vector: Vector, layer: AreaLayer) -> Vector:
    if not layer.value:
        if layer.field:
            raise InputError(f"`field` needs a `value`: the values of {layer.field} to select")
        return vector
    return vector.rows_with(layer.field, layer.value)


def _chosen_shapes(vector: Vector, layer: AreaLayer, grid: Grid) -> gpd.GeoSeries:
    chosen = chosen_rows(vector, layer)
    chosen.require_polygons()
    return chosen.shapes_on(grid)
