"""Distances on the ground, in metres."""

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from gengdi.geo.grid import LONGITUDE_LATITUDE, Grid, to_map
from gengdi.geo.ground import Ground, Lattice
from gengdi.geo.kernels import distance_transform
from gengdi.geo.tiles import Tile, map_tiles
from gengdi.geo.vector import Vector, burn


def distance_to_cells(features: NDArray[np.bool_], ground: Ground) -> NDArray[np.float32]:
    height, width = ground.shape
    meridian = Tile(0, width // 2, height, width // 2 + 1)
    heights = ground.heights_m(meridian)[:, 0]
    northings = np.cumsum(heights) - heights / 2
    return distance_transform(features, northings, ground.widths_m(meridian)[:, 0].copy())


def distance_to_shapes(vector: Vector, grid: Grid, ground: Ground) -> NDArray[np.float32]:
    """Distance to the nearest shape. Shapes beyond the map's edge count too."""
    shapes = vector.shapes_on(grid)
    distances = distance_to_cells(burn(shapes, grid, all_touched=True) > 0, ground)

    corners = to_map(grid, [0, 0, grid.height, grid.height], [0, grid.width, grid.width, 0], None)
    beyond = shapes.difference(shapely.Polygon(np.column_stack(corners)))
    beyond = beyond[~beyond.is_empty]
    if beyond.empty:
        return distances
    local = None
    if grid.crs is not None:
        longitude, latitude = to_map(grid, grid.height / 2, grid.width / 2, LONGITUDE_LATITUDE)
        local = pyproj.CRS(proj="aeqd", lon_0=float(longitude), lat_0=float(latitude))
        beyond = beyond.to_crs(local)
    lattice = Lattice(ground.shape)
    nodes = shapely.points(*(v.ravel() for v in to_map(grid, lattice.rows, lattice.columns, local)))
    _, at_nodes = shapely.STRtree(beyond.values).query_nearest(
        nodes, return_distance=True, all_matches=False
    )
    at_nodes = at_nodes.reshape(lattice.rows.shape)
    map_tiles(
        lambda tile: np.minimum(distances[tile.window], lattice.interpolate(at_nodes, tile)),
        ground.shape,
        into=distances,
    )
    return distances
