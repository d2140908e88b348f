"""Distances on the ground, in metres."""

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from gengdi.core.errors import InputError
from gengdi.geo.cell_metrics import CellMetrics, Lattice
from gengdi.geo.grid import LONGITUDE_LATITUDE, Grid, to_map
from gengdi.geo.kernels import distance_transform
from gengdi.geo.outlines import outline_of
from gengdi.geo.vector import Vector, burn, single_parts
from gengdi.runtime.tiles import Tile, map_tiles


def distance_to_cells(features: NDArray[np.bool_], metrics: CellMetrics) -> NDArray[np.float32]:
    height, width = metrics.shape
    meridian = Tile(0, width // 2, height, width // 2 + 1)
    heights = metrics.heights_m(meridian)[:, 0]
    northings = np.cumsum(heights) - heights / 2
    return distance_transform(features, northings, metrics.widths_m(meridian)[:, 0].copy())


def local_plane(grid: Grid) -> pyproj.CRS | None:
    """In which metres are true around the grid's centre."""
    if grid.crs is None:
        return None
    longitude, latitude = to_map(grid, grid.height / 2, grid.width / 2, LONGITUDE_LATITUDE)
    return pyproj.CRS(proj="aeqd", lon_0=float(longitude), lat_0=float(latitude))


def exact_distances(vector: Vector, grid: Grid, wanted: NDArray[np.bool_]) -> NDArray[np.float64]:
    """From the wanted cells' centres to the nearest shape; NaN in the others."""
    shapes, local = vector.shapes_on(grid, every_part=True), local_plane(grid)
    parts, _ = single_parts((shapes.to_crs(local) if local else shapes).values)
    areas = parts[shapely.get_dimensions(parts) == 2]
    # A tree of single segments finds the nearest many times sooner than one of long lines.
    lines = np.r_[parts[shapely.get_dimensions(parts) == 1], shapely.get_rings(areas)]
    points, line = shapely.get_coordinates(lines, return_index=True)
    segments = np.stack([points[:-1], points[1:]], axis=1)[line[:-1] == line[1:]]
    tree = shapely.STRtree(
        np.r_[shapely.linestrings(segments), parts[shapely.get_dimensions(parts) == 0]]
    )
    rows, columns = np.nonzero(wanted)
    centres = shapely.points(*to_map(grid, rows + 0.5, columns + 0.5, local))
    _, nearest = tree.query_nearest(centres, return_distance=True, all_matches=False)
    nearest[shapely.STRtree(centres).query(areas, "contains")[1]] = 0
    _refuse_far(nearest.min(), CellMetrics(grid))
    distances = np.full(wanted.shape, np.nan)
    distances[wanted] = nearest
    return distances


def _refuse_far(nearest_m: float, metrics: CellMetrics) -> None:
    if nearest_m > np.hypot(*np.multiply(metrics.shape[::-1], metrics.cell_size_m)) + 50_000:
        raise InputError(
            f"lies {nearest_m / 1000:,.0f} km from the mapped area. Check its coordinate system"
        )


def distance_to_shapes(vector: Vector, grid: Grid, metrics: CellMetrics) -> NDArray[np.float32]:
    """Distance to the nearest shape. Shapes beyond the map's edge count too."""
    shapes = vector.shapes_on(grid, every_part=True)
    distances = distance_to_cells(burn(shapes, grid, all_touched=True) > 0, metrics)

    beyond = shapes.difference(outline_of(grid))
    beyond = beyond[~beyond.is_empty]
    if beyond.empty:
        return distances
    if local := local_plane(grid):
        beyond = beyond.to_crs(local)
    lattice = Lattice(metrics.shape)
    nodes = shapely.points(*(v.ravel() for v in to_map(grid, lattice.rows, lattice.columns, local)))
    _, at_nodes = shapely.STRtree(beyond.values).query_nearest(
        nodes, return_distance=True, all_matches=False
    )
    at_nodes = at_nodes.reshape(lattice.rows.shape)
    map_tiles(
        lambda tile: np.minimum(distances[tile.window], lattice.interpolate(at_nodes, tile)),
        metrics.shape,
        into=distances,
    )
    _refuse_far(distances.min(), metrics)
    return distances
