"""Shapes as a screen has them, in a grid's rows and columns, and as a GeoPackage."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from gengdi.core import InputError
from gengdi.geo.grid import Grid, cells_at, to_map
from gengdi.geo.io.write import to_geo_frame, write_geopackage
from gengdi.geo.vector import outline_of, single_parts

Sketch = list[list[list[float]]]
"""A polygon's rings, or one line, as points of a row and a column. Cell centres lie at halves."""


def to_sketches(
    shapes: Iterable[shapely.Geometry], grid: Grid, tolerance: float = 0
) -> list[Sketch]:
    """Each line and polygon of shapes in the grid's CRS, simplified by so many cells."""

    def to_cells(points: np.ndarray) -> np.ndarray:
        return np.column_stack(cells_at(grid, points[:, 0], points[:, 1], None))

    parts = shapely.transform(single_parts(np.array(list(shapes), object))[0], to_cells)
    parts = parts[(shapely.get_dimensions(parts) > 0) & ~shapely.is_empty(parts)]
    return [
        [
            shapely.get_coordinates(line).round(1 if tolerance else 6).tolist()
            for line in shapely.get_rings(part).tolist() or [part]
        ]
        for part in (shapely.simplify(parts, tolerance) if tolerance else parts)
    ]


def from_sketch(sketch: Sketch, grid: Grid, is_line: bool) -> shapely.Geometry:
    """In the grid's CRS. An outline that crosses itself gives all the ground that it encloses."""
    cells = map(np.transpose, sketch)
    lines = [np.column_stack(to_map(grid, rows, columns, None)) for rows, columns in cells]
    if min(map(len, lines)) < (2 if is_line else 3):
        raise InputError("geo.webmap.empty_sketch")
    shape = shapely.LineString(lines[0]) if is_line else shapely.Polygon(lines[0], lines[1:])
    shape = shapely.make_valid(shape, method="structure", keep_collapsed=False)
    if shape.is_empty:
        raise InputError("geo.webmap.empty_sketch")
    if not shape.intersects(outline_of(grid)):
        raise InputError("geo.webmap.sketch_off_map")
    return shape


def write_shapes(path: Path, shapes: Sequence[shapely.Geometry], grid: Grid) -> None:
    write_geopackage(path, to_geo_frame(pd.DataFrame(index=range(len(shapes))), shapes, grid))
