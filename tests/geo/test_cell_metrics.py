"""Areas, distances and slopes on the ground, against pyproj and planes."""

import numpy as np
import pyproj
import pytest
import shapely
from affine import Affine
from made import CRS, TRANSFORM

from gengdi.geo.cell_metrics import CellMetrics
from gengdi.geo.distance import distance_to_cells
from gengdi.geo.grid import Grid, parse_crs, to_map
from gengdi.geo.io.raster import Raster
from gengdi.geo.terrain import slope_degrees
from gengdi.runtime.tiles import Tile

GEOD = pyproj.Geod(ellps="WGS84")
SHAPE = (300, 200)
WHOLE = Tile(0, 0, *SHAPE)
GRIDS = {
    "degrees": Grid(SHAPE, Affine(0.005, 0, 126, 0, -0.005, 47), parse_crs(4490)),
    "mercator": Grid(SHAPE, Affine(500, 0, 1.4e7, 0, -500, 5.9e6), parse_crs(3857)),
    "zone edge": Grid(SHAPE, Affine(90, 0, 780e3, 0, -90, 3.4e6), parse_crs(32649)),
    "feet": Grid(SHAPE, Affine(100, 0, 1e6, 0, -100, 2e5), parse_crs(2263)),
}


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
def test_areas_are_those_on_the_ellipsoid(grid):
    part = Tile(7, 30, 120, 190)
    ring = shapely.box(part.top, part.left, part.bottom, part.right).segmentize(1)
    rows, columns = shapely.get_coordinates(ring).T
    area_m2, _ = GEOD.polygon_area_perimeter(*to_map(grid, rows, columns, parse_crs(4326)))
    assert CellMetrics(grid).areas_ha(part).sum() == pytest.approx(abs(area_m2) / 1e4, rel=1e-6)


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
def test_distances_are_those_on_the_ellipsoid(grid):
    features = np.zeros(SHAPE, bool)
    features[100, 60] = True
    lon, lat = to_map(grid, *(np.indices(SHAPE) + 0.5), parse_crs(4326))
    true = GEOD.inv(np.full(SHAPE, lon[100, 60]), np.full(SHAPE, lat[100, 60]), lon, lat)[2]
    assert np.allclose(distance_to_cells(features, CellMetrics(grid)), true, rtol=0.005)


def slopes_of(heights, grid):
    return slope_degrees(
        Raster("dem", grid, None, lambda tile: heights[tile.window].astype(float))
    ).read(WHOLE)


def test_slope_of_a_plane_holds_at_edges_and_gaps():
    rows, columns = np.indices(SHAPE)
    heights = (30.0 * rows + 40 * columns).astype(np.float32)
    heights[50:60, 50:60] = np.nan
    slopes = slopes_of(heights, Grid(SHAPE, TRANSFORM, parse_crs(CRS)))
    assert np.array_equal(np.isnan(slopes), np.isnan(heights))
    assert np.allclose(slopes[~np.isnan(slopes)], np.degrees(np.arctan(0.5)), atol=1e-3)


def test_slope_on_a_grid_in_degrees():
    metres_per_column = GEOD.inv(126, 46.2475, 126.005, 46.2475)[2]
    heights = np.indices(SHAPE)[1] * metres_per_column
    assert slopes_of(heights, GRIDS["degrees"])[150] == pytest.approx(45, abs=0.01)


def test_cells_keep_their_size_where_a_datum_shift_ends():
    """PROJ knows a shift from Beijing 1954 for the Ordos basin, which ends at 35° north."""
    grid = Grid((129, 2), Affine(0.001, 0, 109, 0, -0.001, 35.0645), parse_crs("EPSG:4214"))
    assert CellMetrics(grid).heights_m(Tile(0, 0, 129, 2)) == pytest.approx(110.94, abs=0.01)
