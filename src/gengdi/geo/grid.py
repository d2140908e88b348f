"""The grid: one immutable value for shape, transform and CRS."""

import unicodedata
from functools import lru_cache
from typing import Any

import numpy as np
import pyproj
from affine import Affine
from numpy.typing import ArrayLike, NDArray
from odc.geo.geobox import GeoBox as Grid

from gengdi.core.errors import InputError
from gengdi.geo.crs.gcj02 import is_bd09, is_gcj02
from gengdi.runtime.tiles import Tile

__all__ = ["Grid"]

LONGITUDE_LATITUDE = pyproj.CRS.from_epsg(4326)
SAME_CELL = 0.05  # of a cell: smaller shifts are rounding in a file's header
OVERVIEW_SIDE = 1600

Points = tuple[NDArray[np.float64], NDArray[np.float64]]


def parse_crs(stated: Any) -> pyproj.CRS | None:
    """The horizontal CRS; None for a missing one, or a local one with no place on Earth."""
    if not stated:
        return None
    if is_gcj02(stated):
        raise InputError(
            'crs = "GCJ-02" works only on a vector layer or a table of points, and is stated for '
            "each by itself. Convert a raster to WGS 84 or CGCS2000 first"
        )
    if is_bd09(stated):
        raise InputError(
            "Baidu's BD-09 lies about 1 km from WGS 84, and gengdi does not convert it. "
            "Convert the layer to WGS 84 or GCJ-02 first"
        )
    try:
        typed = unicodedata.normalize("NFKC", stated).strip() if isinstance(stated, str) else stated
        crs = pyproj.CRS.from_user_input(typed)
    except pyproj.exceptions.CRSError:
        raise InputError(
            f'{stated!r} is no known coordinate system; write it like "EPSG:4547"'
        ) from None
    crs = crs.sub_crs_list[0] if crs.is_compound else crs
    return crs if crs.is_geographic or crs.is_projected else None


def crs_of(grid: Grid) -> pyproj.CRS | None:
    return None if grid.crs is None else grid.crs.proj


def crs_name(grid: Grid) -> str | None:
    crs = crs_of(grid)
    return None if crs is None else crs.name


def shape_of(grid: Grid) -> tuple[int, int]:
    return grid.height, grid.width


def identity_of(grid: Grid) -> tuple[Any, ...]:
    """As plain values, to tell whether a grid has changed."""
    crs = crs_of(grid)
    return shape_of(grid), tuple(grid.affine), crs and crs.to_wkt()


def is_georeferenced(grid: Grid) -> bool:
    return not grid.affine.is_identity


def window_of(grid: Grid, tile: Tile) -> Grid:
    return Grid(tile.shape, grid.affine @ Affine.translation(tile.left, tile.top), grid.crs)


def overview_of(grid: Grid) -> tuple[Grid, int]:
    """A grid that is small enough for a picture, and how many cells go along a side of its own."""
    factor = -(-max(shape_of(grid)) // OVERVIEW_SIDE)
    shape = -(-grid.height // factor), -(-grid.width // factor)
    return Grid(shape, grid.affine @ Affine.scale(factor), grid.crs), factor


@lru_cache(maxsize=32)
def _transformer(source: pyproj.CRS, target: pyproj.CRS) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


def _apply(transform: Affine, x: ArrayLike, y: ArrayLike) -> Points:
    x, y = np.broadcast_arrays(np.asarray(x, np.float64), np.asarray(y, np.float64))
    a, b, c, d, e, f = transform[:6]
    return a * x + b * y + c, d * x + e * y + f


def reproject(x: Any, y: Any, source: pyproj.CRS | None, target: pyproj.CRS | None) -> Points:
    """Unchanged if either CRS is unknown; infinite outside a projection's domain."""
    if source is None or target is None or source == target:
        return x, y
    return _transformer(source, target).transform(x, y)


def to_map(grid: Grid, rows: ArrayLike, columns: ArrayLike, crs: pyproj.CRS | None) -> Points:
    """x and y in `crs` of positions on a grid, where cell centres lie at halves."""
    return reproject(*_apply(grid.affine, columns, rows), crs_of(grid), crs)


def cells_at(grid: Grid, x: ArrayLike, y: ArrayLike, crs: pyproj.CRS | None) -> Points:
    """Rows and columns, with fractions, of places in `crs`."""
    with np.errstate(invalid="ignore"):  # places outside a projection's domain are infinite
        columns, rows = _apply(~grid.affine, *reproject(x, y, crs, crs_of(grid)))
    return rows, columns


def to_grid(source: Grid, rows: ArrayLike, columns: ArrayLike, target: Grid) -> Points:
    """Rows and columns on `target` of positions on `source`."""
    return cells_at(target, *to_map(source, rows, columns, None), crs_of(source))


def _outline(grid: Grid, steps: int = 33) -> Points:
    return np.linspace(0, grid.height, steps)[:, None], np.linspace(0, grid.width, steps)[None, :]


def bounds_in(grid: Grid, crs: pyproj.CRS | None, margin: int = 0) -> tuple[float, ...] | None:
    """A box that holds the grid and so many cells around it; None if it leaves the CRS's domain."""
    around = window_of(grid, Tile(0, 0, *shape_of(grid)).grown(margin))
    x, y = to_map(around, *_outline(around), crs)
    if not np.isfinite([x, y]).all():
        return None
    # The edges bend between the points that were tried.
    step = max(np.ptp(x), np.ptp(y)) / len(x)
    return x.min() - step, y.min() - step, x.max() + step, y.max() + step


def same_grid(one: Grid, other: Grid, tolerance: float = SAME_CELL) -> bool:
    """Whether the cells are in the same places on the ground, however the CRS is spelled."""
    if one.shape != other.shape:
        return False
    rows, columns = _outline(one, 3)
    new_rows, new_columns = to_grid(one, rows, columns, other)
    return bool(np.all(np.maximum(abs(new_rows - rows), abs(new_columns - columns)) <= tolerance))


def extent_on(source: Grid, target: Grid, margin: int = 0) -> Tile:
    """The rows and columns of `target` that `source` spans, which may pass the target's edges."""
    rows, columns = to_grid(source, *_outline(source), target)
    known = np.isfinite(rows) & np.isfinite(columns)
    if not known.any():
        return Tile(0, 0, 0, 0)
    rows, columns = rows[known].round(6), columns[known].round(6)
    return Tile(
        int(np.floor(rows.min())),
        int(np.floor(columns.min())),
        int(np.ceil(rows.max())),
        int(np.ceil(columns.max())),
    ).grown(margin)
