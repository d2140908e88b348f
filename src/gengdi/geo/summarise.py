"""A raster or a vector layer as one value per cell of a grid, exact at the cells' edges."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from gengdi.core import InputError, Message, listing
from gengdi.core.arrays import Floats, Mask
from gengdi.core.text import as_label
from gengdi.geo.align import source_cells_per_cell
from gengdi.geo.cell_metrics import CellMetrics
from gengdi.geo.distance import distance_to_cells, equidistant_crs, exact_distances
from gengdi.geo.grid import Grid, cells_at, extent_on, shape_of, to_grid, to_map, window_of
from gengdi.geo.io.layers import OpenedLayer
from gengdi.geo.io.raster import Raster
from gengdi.geo.masks import selected_rows
from gengdi.geo.overlap import Pieces, point_pieces, polygon_pieces, segment_pieces
from gengdi.geo.settings import SummaryLayer
from gengdi.geo.vector import Vector, single_parts
from gengdi.runtime.tiles import Tile, fill_tiles

PIECES_PER_TILE = 2**20
MAX_UNDECLARED_CATEGORIES = 100
MAX_SEARCH_M = 25_000  # Distances are sought this far beyond the grid.
CELL_RING = np.array([[0, 0, 1, 1, 0], [0, 1, 1, 0, 0]])  # The rows and columns of its corners.


@dataclass(frozen=True)
class CellSummary:
    name: str
    values: Floats
    """NaN where the layer has no data."""
    categorical: bool = False
    labels: tuple[str, ...] = ()
    """If the categories are text, the values are positions in these."""


def summarise(
    opened: OpenedLayer, layer: SummaryLayer, name: str, grid: Grid, wanted: Mask
) -> CellSummary:
    if isinstance(opened, Raster):
        by = layer.by or ("share" if layer.value else "mode" if layer.categorical else "mean")
        if by == "distance":
            summary = CellSummary(name, _distances_to_cells(opened, layer, grid))
        else:
            summary = CellSummary(name, _of_raster(opened, layer, by, grid, wanted), by == "mode")
    else:
        summary = _of_vector(opened, layer, name, grid, wanted)
    known = summary.values[wanted & np.isfinite(summary.values)]
    if not known.any() and not (summary.categorical and known.size):
        key = "geo.value_not_in_map" if layer.value else "geo.only_zeros_in_map"
        raise InputError(key, values=listing(layer.value))
    return replace(summary, values=np.where(wanted, summary.values, np.nan))


def aggregate(
    by: str, cells: NDArray[np.intp], values: Floats, weights: Floats, size: int
) -> Floats:
    """The weighted sum, mean or mode per cell, or NaN. A tie goes to the lowest."""
    known = ~np.isnan(values)
    cells, values, weights = cells[known], values[known], weights[known]
    if by != "mode":
        totals, sums = np.bincount(cells, weights, size), np.bincount(cells, weights * values, size)
        return sums / np.where(totals > 0, totals if by == "mean" else 1, np.nan)
    categories, codes = pd.factorize(values, sort=True)
    pairs, distinct = pd.factorize(cells * len(codes) + categories)
    cells, categories = np.divmod(distinct, max(len(codes), 1))
    order = np.lexsort((categories, -np.bincount(pairs, weights).round(7), cells))
    first = order[np.unique(cells[order], return_index=True)[1]]
    mode = np.full(size, np.nan)
    mode[cells[first]] = codes[categories[first]]
    return mode


def _of_raster(raster: Raster, layer: SummaryLayer, by: str, grid: Grid, wanted: Mask) -> Floats:
    selected = pd.to_numeric(layer.value, errors="coerce")
    if by in ("share", "distance") and (not len(selected) or np.isnan(selected).any()):
        raise InputError("geo.statistic_needs_value", by=by)
    if by == "sum" and layer.value:
        raise InputError("geo.value_with_sum")
    if raster.nodata is not None and raster.nodata in selected:
        raster = replace(raster, nodata=None)

    def of_tile(tile: Tile) -> Floats:
        out, chosen = np.full(tile.shape, np.nan), np.nonzero(wanted[tile.window])
        target = window_of(grid, tile)
        source = extent_on(target, raster.grid, margin=1).clipped(raster.shape)
        if source.is_empty or not len(chosen[0]):
            return out
        nodes = np.mgrid[: tile.shape[0] + 1, : tile.shape[1] + 1]
        rows, columns = to_grid(target, nodes[0], nodes[1], window_of(raster.grid, source))
        quads = np.dstack([columns, rows])[*(np.array(chosen)[..., None] + CELL_RING[:, None])]
        quads[~np.isfinite(quads).all(axis=(1, 2))] = 0
        vertices, numbers = quads.reshape(-1, 2), np.arange(len(quads) + 1)
        cells, pixels, weights = polygon_pieces(vertices, 5 * numbers, numbers, source.shape)
        values = (raster.read if by in ("sum", "mean") else raster.read_codes)(source).take(pixels)
        if by in ("share", "distance"):
            values = np.isin(values, selected).astype(np.float64)
        statistic = by if by in ("sum", "mode") else "mean"
        out[chosen] = aggregate(statistic, cells, values, weights, len(quads))
        return out

    side = max(1, round((PIECES_PER_TILE / (source_cells_per_cell(raster.grid, grid) + 4)) ** 0.5))
    summary, label = np.empty(shape_of(grid)), Message("geo.summarising", name=raster.name)
    return fill_tiles(summary, of_tile, label=label, tile_shape=(side, side))


def _distances_to_cells(raster: Raster, layer: SummaryLayer, grid: Grid) -> Floats:
    """The distance to the nearest cell of the layer's `value`, which may lie beyond the grid."""
    whole, extent = Tile(0, 0, *shape_of(grid)), extent_on(raster.grid, grid)
    searched = whole.grown(round(MAX_SEARCH_M / max(CellMetrics(grid).cell_size_m)))
    top, left = min(extent.top, 0), min(extent.left, 0)
    bottom, right = max(extent.bottom, grid.height), max(extent.right, grid.width)
    outer = Tile(top, left, bottom, right) & searched
    wide = window_of(grid, outer)
    shares = _of_raster(raster, layer, "distance", wide, np.ones(outer.shape, bool))
    return distance_to_cells(shares > 0, CellMetrics(wide))[whole.within(outer)].astype(np.float64)


def looks_numeric(words: int, texts: Collection[str]) -> bool:
    """Whether a column holds numbers rather than categories, if `words` texts are no numbers."""
    return words < len(texts) / 2 or len(set(texts)) > MAX_UNDECLARED_CATEGORIES


def _field_values(vector: Vector, layer: SummaryLayer) -> tuple[Floats, tuple[str, ...]]:
    """The field as numbers; or for categories, as positions among the labels that follow."""
    numbers, words = vector.numbers(layer.field)
    if not (layer.categorical or layer.by == "mode" or len(words)):
        return numbers.to_numpy(np.float64), ()
    texts = vector.known(layer.field)
    is_undeclared = not (layer.by or layer.categorical)
    if layer.by in ("sum", "mean") or (is_undeclared and looks_numeric(len(words), texts.dropna())):
        raise InputError("geo.not_numeric", field=layer.field, values=listing(words.unique(), 3))
    positions, labels = pd.factorize(texts, sort=True)
    return np.where(positions < 0, np.nan, positions), tuple(map(as_label, labels))


def _of_vector(
    vector: Vector, layer: SummaryLayer, name: str, grid: Grid, wanted: Mask
) -> CellSummary:
    if layer.value or layer.by in ("share", "distance"):
        vector, layer = selected_rows(vector, layer), layer.model_copy(update={"field": None})
    dimensions = set(shapely.get_dimensions(vector.frame.geometry.values))
    values, labels = np.ones(len(vector.frame)), tuple[str, ...]()
    if layer.field or layer.categorical or layer.by in ("mean", "mode"):
        values, labels = _field_values(vector, layer)
    default = "mean" if layer.field else "share" if dimensions == {2} else "distance"
    by = layer.by or ("mode" if labels else default)
    if by == "distance":
        return CellSummary(name, exact_distances(vector, grid, wanted))
    if by == "share":
        vector.require_polygons()
        return CellSummary(name, covered_shares(vector, grid))
    if len(dimensions) > 1:
        raise InputError("geo.mixed_geometries", by=by)
    dimension = dimensions.pop()
    (rows, cells, amounts), sizes = _pieces(_in_cells(vector, grid), dimension, grid)
    if by == "sum" and layer.field:
        amounts = amounts / sizes[rows]
    elif by == "sum" and dimension == 2:
        amounts = amounts * CellMetrics(grid).areas_ha(Tile(0, 0, *wanted.shape)).take(cells)
    summary = aggregate(by, cells, values[rows], amounts, wanted.size).reshape(wanted.shape)
    summary = np.nan_to_num(summary) if by == "sum" else summary
    return CellSummary(name, summary, by == "mode", labels)


def covered_shares(vector: Vector, grid: Grid) -> Floats:
    """The share of each cell that polygons cover. Where they overlap, the land counts once."""
    whole = shapely.disjoint_subset_union_all(_in_cells(vector, grid))
    (_, cells, amounts), _ = _pieces(np.array([whole]), 2, grid)
    shape = shape_of(grid)
    return np.minimum(np.bincount(cells, amounts, shape[0] * shape[1]), 1).reshape(shape)


def _in_cells(vector: Vector, grid: Grid) -> NDArray[np.object_]:
    """The shapes, with the grid's columns and rows as their coordinates."""
    shapes = shapely.transform(
        np.asarray(vector.shapes_on(grid)),
        lambda xy: np.column_stack(cells_at(grid, xy[:, 0], xy[:, 1], None)[::-1]),
    )
    return shapely.make_valid(shapes, method="structure", keep_collapsed=False)


def _pieces(shapes: NDArray[np.object_], dimension: int, grid: Grid) -> tuple[Pieces, Floats]:
    """The shapes cut by the cells, and each shape's whole size, in points, metres or cells."""
    parts, rows = single_parts(shapes)
    kept = (shapely.get_dimensions(parts) == dimension) & ~shapely.is_empty(parts)
    parts, rows = parts[kept], rows[kept]
    if dimension == 2 and len(parts):
        oriented = shapely.orient_polygons(parts)
        _, points, (rings, polygons) = shapely.to_ragged_array(oriented, include_z=False)
        pieces, sizes = polygon_pieces(points, rings, polygons, shape_of(grid)), shapely.area(parts)
    elif dimension == 1:
        points, lines = shapely.get_coordinates(parts, return_index=True)
        first = np.flatnonzero(lines[:-1] == lines[1:])
        metres = np.column_stack(to_map(grid, points[:, 1], points[:, 0], equidistant_crs(grid)))
        rows, sizes = rows[lines[first]], np.hypot(*(metres[first + 1] - metres[first]).T)
        pieces = segment_pieces(points[first], points[first + 1], shape_of(grid))
        pieces = pieces._replace(amount=pieces.amount * sizes[pieces.geometry])
    else:
        pieces = point_pieces(shapely.get_coordinates(parts), shape_of(grid))
        sizes = np.ones(len(parts))
    totals = np.bincount(rows, sizes, len(shapes)).astype(np.float64)
    return pieces._replace(geometry=rows[pieces.geometry]), totals
