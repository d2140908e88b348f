"""Polygons on the plane: their tiles, and the one at a place."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from gengdi.geo.grid import apply, parse_crs
from gengdi.geo.webmap.plane import TILE_PIXELS, Plane
from gengdi.geo.webmap.tiles import Pixels, paint

DOT_PIXELS = 3
"""A polygon that is smaller is drawn as a dot, so that none is missed from afar."""


class Polygons:
    def __init__(self, plane: Plane, frame: Any) -> None:
        """`frame` is a GeoDataFrame in any CRS."""
        self.shapes = plane.shapes_from_map(frame.geometry.to_numpy(), parse_crs(frame.crs))
        self._tree = shapely.STRtree(self.shapes)

    def at(self, u: float, v: float) -> int | None:
        """The position of the polygon at a place."""
        found = self._tree.query(shapely.Point(u, v), "intersects")
        return int(found.max()) if len(found) else None

    def draw(self, tile: Affine, positions: Sequence[int], colours: Sequence[str]) -> Pixels:
        """`positions` has each polygon's place among the colours, or -1."""
        box = shapely.box(*(tile @ (0, TILE_PIXELS)), *(tile @ (TILE_PIXELS, 0)))
        found = np.sort(self._tree.query(box))
        shapes, values = self.shapes[found], np.asarray(positions, np.int32)[found]
        west, south, east, north = shapely.bounds(shapes).T
        is_dot = np.maximum(east - west, north - south) < DOT_PIXELS * tile.a
        picture = np.full((TILE_PIXELS, TILE_PIXELS), -1, np.int32)
        if not is_dot.all():
            pairs = zip(shapes[~is_dot], values[~is_dot].tolist(), strict=True)
            rasterize(pairs, out=picture, transform=tile)
        centres = apply(~tile, (west + east)[is_dot] / 2, (south + north)[is_dot] / 2)
        columns, rows = np.clip(centres, 0, TILE_PIXELS - 2).astype(int)
        for down, across in np.ndindex(2, 2):
            picture[rows + down, columns + across] = values[is_dot]
        return paint(picture, colours)
