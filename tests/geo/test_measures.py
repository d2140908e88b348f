"""Areas, distances and slopes, against pyproj, SciPy and planes."""

import numpy as np
import pyproj
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from made import CRS, TRANSFORM
from scipy import ndimage

from gengdi.geo import kernels
from gengdi.geo.cell_metrics import CellMetrics
from gengdi.geo.distance import distance_to_cells
from gengdi.geo.grid import Grid, parse_crs, to_map
from gengdi.geo.io.raster import Raster
from gengdi.geo.tally import crosstab
from gengdi.geo.terrain import slope_degrees
from gengdi.runtime.tiles import Tile, map_tiles

GEOD = pyproj.Geod(ellps="WGS84")
SHAPE = (300, 200)
WHOLE = Tile(0, 0, *SHAPE)
GRIDS = {
    "degrees": Grid(SHAPE, Affine(0.005, 0, 126, 0, -0.005, 47), parse_crs(4490)),
    "mercator": Grid(SHAPE, Affine(500, 0, 1.4e7, 0, -500, 5.9e6), parse_crs(3857)),
    "zone edge": Grid(SHAPE, Affine(90, 0, 780e3, 0, -90, 3.4e6), parse_crs(32649)),
    "feet": Grid(SHAPE, Affine(100, 0, 1e6, 0, -100, 2e5), parse_crs(2263)),
}
masks = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=25), elements=st.booleans())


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


@given(masks, st.integers(1, 9))
def test_distance_transforms_match_scipy(features, reach):
    found = kernels.distance_transform(
        features, np.arange(len(features)) * 3.0, np.full(len(features), 2.0)
    )
    near = kernels.near_distances_squared(features, reach)
    if features.any():
        assert np.allclose(found, ndimage.distance_transform_edt(~features, (3, 2)))
        assert np.allclose(near, np.minimum(ndimage.distance_transform_edt(~features), reach) ** 2)
    else:
        assert np.isinf(found).all()
        assert (near == reach**2).all()


def test_window_counts_survive_wrapping_sums():
    classes = np.random.default_rng(0).choice(np.uint8([0, 1, 255]), (600, 500), p=[0.8, 0.1, 0.1])
    rows, columns = np.array([64, 300, 535]), np.array([64, 435, 200])
    counts = kernels.window_counts(kernels.summed_areas(classes, 2), rows, columns, 64)
    for found, row, column in zip(counts.T, rows, columns, strict=True):
        window = classes[row - 64 : row + 65, column - 64 : column + 65]
        assert list(found) == [(window == 0).sum(), (window == 1).sum(), (window < 2).sum()]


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


@given(masks, st.integers(1, 30), st.integers(1, 30))
def test_tiles_cover_each_cell_once_and_leave_no_seams(cells, height, width):
    values, out = cells.astype(int), np.full(cells.shape, -1)

    def smooth(tile):
        return ndimage.correlate(tile.read(values, 2), np.ones((5, 5), int))[2:-2, 2:-2]

    map_tiles(smooth, cells.shape, into=out, tile_shape=(max(height, 4), max(width, 4)))
    assert np.array_equal(out, ndimage.correlate(values, np.ones((5, 5), int), mode="constant"))


@pytest.mark.parametrize("kinds", [1, 7, 70_000])
def test_adding_up_matches_numpy(kinds):
    rng = np.random.default_rng(0)
    keys, weights = rng.integers(kinds, size=1001), rng.random(1001)
    assert np.array_equal(kernels.bincount(keys, None), np.bincount(keys))
    assert np.allclose(kernels.bincount(keys, weights), np.bincount(keys, weights))


def test_crosstab_leaves_out_nodata():
    one, other = np.uint8([[0, 0, 1, 255, 1]]), np.uint8([[0, 2, 2, 1, 255]])
    assert crosstab([one, other], [2, 3]).tolist() == [[1, 0, 1], [0, 0, 1]]
