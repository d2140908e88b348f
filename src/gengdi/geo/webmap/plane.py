"""The plane on which a browser draws a project's maps, whatever their CRS."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely
from affine import Affine
from numpy.typing import ArrayLike

from gengdi.geo.cell_metrics import CellMetrics
from gengdi.geo.grid import Grid, Points, apply, crs_of, is_georeferenced, reproject, to_map
from gengdi.geo.io.results import read_grid
from gengdi.runtime.tiles import Tile

TILE_PIXELS = 256
SCALE_ROWS = 9


class Plane:
    """A grid's CRS, north up and stretched to true proportions at the grid's centre.

    The grid's north-west corner is the origin, `u` runs east and `v` north. At zoom 0 a unit is a
    pixel, and one tile holds the grid. Each zoom doubles that.
    """

    def __init__(self, grid: Grid) -> None:
        """A grid without a place comes as `read_grid` gives it, hanging down from the origin."""
        self.crs = crs_of(grid)
        x, y = to_map(grid, [[0], [grid.height]], [[0, grid.width]], None)
        width, height = float(np.ptp(x)), float(np.ptp(y))
        step = Affine.scale(width / SCALE_ROWS, -height / SCALE_ROWS)
        box = Grid((SCALE_ROWS,) * 2, Affine.translation(x.min(), y.max()) @ step, grid.crs)
        metrics, middle = CellMetrics(box), SCALE_ROWS // 2
        column = Tile(0, middle, SCALE_ROWS, middle + 1)
        x_m = metrics.widths_m(column)[:, 0] / step.a
        y_m = metrics.heights_m(column)[middle, 0] / -step.e
        # A projection's slight stretch is left, so that its square cells stay whole pixels.
        stretch = 1.0 if abs(y_m / x_m[middle] - 1) < 0.005 else y_m / x_m[middle]
        cell = math.hypot(grid.affine.a, grid.affine.d)
        self.cell_zoom = math.ceil(math.log2(max(width, height * stretch) / cell / TILE_PIXELS))
        """The zoom at which a cell is one pixel wide."""
        unit = cell * 2.0**self.cell_zoom
        self._affine = Affine(unit, 0, x.min(), 0, unit / stretch, y.max())
        self.width, self.height = width / unit, height * stretch / unit
        self.is_placed = is_georeferenced(grid) and grid.affine != Affine.scale(1, -1)
        has_scale = metrics.has_scale and self.is_placed
        self.unit_m: list[float] = (x_m * unit).tolist() if has_scale else []
        """A unit of `u` on the ground, in even bands from north to south. Empty if unknown."""

    @classmethod
    def of(cls, raster: Path) -> "Plane":
        return cls(read_grid(raster))

    def to_map(self, u: ArrayLike, v: ArrayLike, *, crs: pyproj.CRS | None = None) -> Points:
        """x and y in `crs`, by default the grid's."""
        return reproject(*apply(self._affine, u, v), self.crs, crs)

    def from_map(self, x: ArrayLike, y: ArrayLike, *, crs: pyproj.CRS | None = None) -> Points:
        return apply(~self._affine, *reproject(x, y, crs, self.crs))

    def shapes_to_map(self, shapes: Any, crs: pyproj.CRS | None = None) -> Any:
        return shapely.transform(shapes, lambda uv: np.column_stack(self.to_map(*uv.T, crs=crs)))

    def shapes_from_map(self, shapes: Any, crs: pyproj.CRS | None = None) -> Any:
        return shapely.transform(shapes, lambda xy: np.column_stack(self.from_map(*xy.T, crs=crs)))

    def bounds_of(self, raster: Path) -> tuple[float, ...]:
        """West, south, east and north on the plane of a raster on any grid."""
        grid = read_grid(raster)
        corners = to_map(grid, [[0], [grid.height]], [[0, grid.width]], self.crs)
        u, v = self.from_map(*corners)
        return tuple(map(float, (u.min(), v.min(), u.max(), v.max())))

    def tile(self, zoom: int, column: int, row: int) -> Affine:
        """From a tile's pixels to the plane."""
        corner = Affine.translation(column * TILE_PIXELS, row * TILE_PIXELS)
        return Affine.scale(2.0**-zoom, -(2.0**-zoom)) @ corner
