"""Numbered areas of a raster, as polygons."""

from typing import Any

import numpy as np
import rasterio.features
import shapely
from affine import Affine
from numpy.typing import NDArray

from gengdi.geo.grid import Grid, to_map


def trace(index: NDArray[Any], count: int, transform: Affine) -> list[shapely.MultiPolygon]:
    """Vectorises the raster: one multipolygon for each number below `count`."""
    parts: list[list[shapely.Geometry]] = [[] for _ in range(count)]
    for shape, number in rasterio.features.shapes(index, index < count, transform=transform):
        parts[int(number)].append(shapely.geometry.shape(shape))
    return [shapely.MultiPolygon(polygons) for polygons in parts]


def outline_of(grid: Grid) -> shapely.Polygon:
    rows, columns = [0, 0, grid.height, grid.height], [0, grid.width, grid.width, 0]
    return shapely.Polygon(np.column_stack(to_map(grid, rows, columns, None)))
