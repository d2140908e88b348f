"""A raster or a vector layer as one value per cell of a grid, exact at the cells' edges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from gengdi.core.arrays import Floats
from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.core.text import as_label
from gengdi.geo.align import source_cells_per_cell
from gengdi.geo.cell_metrics import CellMetrics
from gengdi.geo.distance import distance_to_cells, exact_distances, local_plane
from gengdi.geo.grid import Grid, cells_at, extent_on, shape_of, to_grid, to_map, window_of
from gengdi.geo.io.layers import Opened
from gengdi.geo.io.raster import Raster
from gengdi.geo.masks import chosen_rows
from gengdi.geo.overlap import Pieces, point_pieces, polygon_pieces, segment_pieces
from gengdi.geo.settings import SummaryLayer
from gengdi.geo.vector import Vector, single_parts
from gengdi.runtime.tiles import Tile, map_tiles

PIECES_PER_TILE = 2**20
MAX_UNDECLARED_CATEGORIES = 100
SEARCHED_BEYOND_M = 25_000
AROUND = np.array([[0, 0, 1, 1, 0], [0, 1, 1, 0, 0]])


@dataclass(frozen=True)
class Summary:
    name: str
    values: Floats
    """NaN where the layer says nothing."""
    categorical: bool = False
    labels: tuple[str, ...] = ()
    """If the categories are text, the values are positions in these."""


def summarise(
    opened: Opened, layer: SummaryLayer, name: str, grid: Grid, wanted: NDArray[np.bool_]
) -> Summary:
    if isinstance(opened, Raster):
        by = layer.by or ("share" if layer.value else "mode" if layer.categorical else "mean")
        if by == "distance":
            found = Summary(name, _distances_to_marks(opened, layer, grid))
        else:
            found = Summary(name, _of_raster(opened, layer, by, grid, wanted), by == "mode")
    else:
        found = _of_vector(opened, layer, name, grid, wanted)
    known = found.values[wanted & np.isfinite(found.values)]
    if not known.any() and not (found.categorical and known.size):
        what = f"cell of value {listing(layer.value)}" if layer.value else "value other than 0"
        raise InputError(
            f"has no {what} in the mapped area. Check its extent and coordinate system"
        )
    return replace(found, values=np.where(wanted, found.values, np.nan))


def combine(by: str, cells: NDArray[np.intp], values: Floats, weights: Floats, size: int) -> Floats:
    """The weighted sum, mean or mode per cell, or NaN. A tie goes to the lowest."""
    known = ~np.isnan(values)
    cells, values, weights = cells[known], values[known], weights[known]
    if by != "mode":
        totals, sums = (np.bincount(cells, own, size) for own in (weights, weights * values))
        return sums / np.where(totals > 0, totals if by == "mean" else 1, np.nan)
    kinds, codes = pd.factorize(values, sort=True)
    pairs, distinct = pd.factorize(cells * len(codes) + kinds)
    cells, kinds = np.divmod(distinct, max(len(codes), 1))
    order = np.lexsort((kinds, -np.bincount(pairs, weights).round(7), cells))
    first = order[np.unique(cells[order], return_index=True)[1]]
    mode = np.full(size, np.nan)
    mode[cells[first]] = codes[kinds[first]]
    return mode


def _of_raster(
    raster: Raster, layer: SummaryLayer, by: str, grid: Grid, wanted: NDArray[np.bool_]
) -> Floats:
    marks = pd.to_numeric(layer.value, errors="coerce")
    if by in ("share", "distance") and (not len(marks) or np.isnan(marks).any()):
        raise InputError(f"a raster's {by} needs the `value` of the cells that count")
    if by == "sum" and layer.value:
        raise InputError("`value` selects for a raster's share or distance, not its sum")
    if raster.nodata is not None and raster.nodata in marks:
        raster = replace(raster, nodata=None)

    def of_tile(tile: Tile) -> Floats:
        out, at = np.full(tile.shape, np.nan), np.nonzero(wanted[tile.window])
        own = window_of(grid, tile)
        source = extent_on(own, raster.grid, margin=1).clipped(raster.shape)
        if source.is_empty or not len(at[0]):
            return out
        nodes = np.mgrid[: tile.shape[0] + 1, : tile.shape[1] + 1]
        corners = np.stack(
            to_grid(own, nodes[0], nodes[1], window_of(raster.grid, source))[::-1], 2
        )
        quads = corners[*(np.array(at)[..., None] + AROUND[:, None])]
        quads[~np.isfinite(quads).all(axis=(1, 2))] = 0
        numbers = np.arange(len(quads) + 1)
        cells, pixels, weights = polygon_pieces(
            quads.reshape(-1, 2), 5 * numbers, numbers, source.shape
        )
        values = (raster.read if by in ("sum", "mean") else raster.read_codes)(source).take(pixels)
        if by in ("share", "distance"):
            values = np.isin(values, marks).astype(np.float64)
        how = by if by in ("sum", "mode") else "mean"
        out[at] = combine(how, cells, values, weights, len(quads))
        return out

    side = max(1, round((PIECES_PER_TILE / (source_cells_per_cell(raster.grid, grid) + 4)) ** 0.5))
    found = np.empty(shape_of(grid))
    map_tiles(
        of_tile,
        found.shape,
        into=found,
        label=f"Summarising {raster.name}",
        tile_shape=(side, side),
    )
    return found


def _distances_to_marks(raster: Raster, layer: SummaryLayer, grid: Grid) -> Floats:
    """The nearest marked cell may lie beyond the grid."""
    whole, extent = Tile(0, 0, *shape_of(grid)), extent_on(raster.grid, grid)
    most = whole.grown(round(SEARCHED_BEYOND_M / max(CellMetrics(grid).cell_size_m)))
    outer = Tile(
        *np.clip([extent.top, extent.left], [most.top, most.left], 0).tolist(),
        *np.clip([extent.bottom, extent.right], whole.shape, [most.bottom, most.right]).tolist(),
    )
    wide = window_of(grid, outer)
    shares = _of_raster(raster, layer, "distance", wide, np.ones(outer.shape, bool))
    return distance_to_cells(shares > 0, CellMetrics(wide))[whole.within(outer)].astype(np.float64)


def looks_numeric(words: int, texts: Sequence[str]) -> bool:
    """Whether a column in which so many texts are no numbers is hardly one of categories."""
    return words < len(texts) / 2 or len(set(texts)) > MAX_UNDECLARED_CATEGORIES


def _field_values(vector: Vector, layer: SummaryLayer) -> tuple[Floats, tuple[str, ...]]:
    """As numbers; or as positions among the labels, if they are categories."""
    numbers, words = vector.numbers(layer.field)
    if not (layer.categorical or layer.by == "mode" or len(words)):
        return numbers.to_numpy(np.float64), ()
    texts = vector.known(layer.field)
    doubtful = not (layer.by or layer.categorical) and looks_numeric(
        len(words), list(texts.dropna())
    )
    if layer.by in ("sum", "mean") or doubtful:
        raise InputError(
            f"{layer.field} holds {listing(words.unique(), 3)}, which is no number. "
            'For categories, set by = "mode"'
        )
    positions, labels = pd.factorize(texts, sort=True)
    return np.where(positions < 0, np.nan, positions), tuple(map(as_label, labels))


def _of_vector(
    vector: Vector, layer: SummaryLayer, name: str, grid: Grid, wanted: NDArray[np.bool_]
) -> Summary:
    if layer.value or layer.by in ("share", "distance"):
        vector, layer = chosen_rows(vector, layer), layer.model_copy(update={"field": None})
    kinds = set(shapely.get_dimensions(vector.frame.geometry.values))
    values, labels = np.ones(len(vector.frame)), tuple[str, ...]()
    if layer.field or layer.categorical or layer.by in ("mean", "mode"):
        values, labels = _field_values(vector, layer)
    usual = "mode" if labels else "mean" if layer.field else "share" if kinds == {2} else "distance"
    by = layer.by or usual
    if by == "distance":
        return Summary(name, exact_distances(vector, grid, wanted))
    if by == "share":
        vector.require_polygons()
        return Summary(name, covered_shares(vector, grid))
    if len(kinds) > 1:
        raise InputError(f"mixes points, lines and polygons, which have no common {by}")
    dimension = kinds.pop()
    (rows, cells, amounts), wholes = _pieces(_in_cells(vector, grid), dimension, grid)
    if by == "sum" and layer.field:
        amounts = amounts / wholes[rows]
    elif by == "sum" and dimension == 2:
        amounts = amounts * CellMetrics(grid).areas_ha(Tile(0, 0, *wanted.shape)).take(cells)
    found = combine(by, cells, values[rows], amounts, wanted.size).reshape(wanted.shape)
    found = np.nan_to_num(found) if by == "sum" else found
    return Summary(name, found, by == "mode", labels)


def covered_shares(vector: Vector, grid: Grid) -> Floats:
    """Of each cell. Where polygons overlap, the land counts once."""
    whole = shapely.disjoint_subset_union_all(_in_cells(vector, grid))
    (_, cells, amounts), _ = _pieces(np.array([whole]), 2, grid)
    shape = shape_of(grid)
    return np.minimum(np.bincount(cells, amounts, shape[0] * shape[1]), 1).reshape(shape)


def _in_cells(vector: Vector, grid: Grid) -> NDArray[np.object_]:
    shapes = shapely.transform(
        np.asarray(vector.shapes_on(grid)),
        lambda xy: np.column_stack(cells_at(grid, xy[:, 0], xy[:, 1], None)[::-1]),
    )
    return shapely.make_valid(shapes, method="structure", keep_collapsed=False)


def _pieces(shapes: NDArray[np.object_], dimension: int, grid: Grid) -> tuple[Pieces, Floats]:
    """In points, metres or cells; and as much for each whole shape."""
    parts, rows = single_parts(shapes)
    kept = (shapely.get_dimensions(parts) == dimension) & ~shapely.is_empty(parts)
    parts, rows = parts[kept], rows[kept]
    if dimension == 2 and len(parts):
        _, points, (rings, polygons) = shapely.to_ragged_array(
            shapely.orient_polygons(parts), False
        )
        pieces, sizes = polygon_pieces(points, rings, polygons, shape_of(grid)), shapely.area(parts)
    elif dimension == 1:
        points, lines = shapely.get_coordinates(parts, return_index=True)
        first = np.flatnonzero(lines[:-1] == lines[1:])
        metres = np.column_stack(to_map(grid, points[:, 1], points[:, 0], local_plane(grid)))
        rows, sizes = rows[lines[first]], np.hypot(*(metres[first + 1] - metres[first]).T)
        pieces = segment_pieces(points[first], points[first + 1], shape_of(grid))
        pieces = pieces._replace(amount=pieces.amount * sizes[pieces.shape])
    else:
        pieces = point_pieces(shapely.get_coordinates(parts), shape_of(grid))
        sizes = np.ones(len(parts))
    return pieces._replace(shape=rows[pieces.shape]), np.bincount(rows, sizes, len(shapes)).astype(
        np.float64
    )
