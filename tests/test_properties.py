"""What must hold for any case, through the whole chain."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st
from made import CRS, TRANSFORM, box, noise, shapes

import gengdi
from gengdi.geo.cell_metrics import CellMetrics
from gengdi.geo.grid import LONGITUDE_LATITUDE, Grid, parse_crs, to_map
from gengdi.geo.io.write import to_data_array
from gengdi.geo.tally import tally
from gengdi.runtime import threads, tiles

TILES = st.tuples(st.integers(13, 40), st.integers(13, 40))
GRIDS = {
    "EPSG:4490": Affine(0.01, 0, 100, 0, -0.01, 50),
    "EPSG:3857": Affine(900, 0, 12_000_000, 0, -900, 6_000_000),
    "EPSG:4526": Affine(500, 0, 38_600_000, 0, -500, 3_400_000),
}


@settings(max_examples=4)
@given(st.integers(0, 1000), st.integers(2, 4), TILES, st.integers(2, 4))
def test_a_forecast_meets_its_demand_keeps_its_bans_and_ignores_tiles_and_threads(
    seed, classes, tile, count
):
    shape, rng = (24, 31), np.random.default_rng(seed)
    grid = Grid(shape, TRANSFORM, parse_crs(CRS))
    fields = np.array([noise(shape, 2, seed + index) for index in range(classes)])
    maps = {
        year: (fields + 0.4 * rng.standard_normal(fields.shape)).argmax(0).astype(np.uint8) + 1
        for year in (2000, 2005, 2010)
    }
    # Any map that differs outside the ban shows that its totals are feasible.
    witness = np.where(rng.random(shape) < 0.2, rng.integers(1, classes + 1, shape), maps[2010])
    witness[:8] = maps[2010][:8]
    totals = np.bincount(witness.ravel(), minlength=classes + 1)[1:]
    demand = pd.DataFrame([[2020, *totals]], columns=["year", *range(1, classes + 1)])
    keys = {
        "land": {
            "maps": {y: to_data_array(cells, grid, 255, "") for y, cells in maps.items()},
            "cropland": 1,
        },
        "change": {
            "years": 2020,
            "model": "logistic",
            "demand": demand,
            "restricted": shapes([box(0, 0, 8, 31)]),
        },
        "reserve": {"model": "logistic"},
    }
    one = gengdi.compute(keys, threads=1)
    with patch.object(tiles, "TILE_SHAPE", tile):
        other = gengdi.compute(keys, threads=count)
    end = one.change.map(2020).values
    assert np.array_equal(np.bincount(end.ravel(), minlength=classes + 1)[1:], totals)
    assert np.array_equal(end[:8], maps[2010][:8])
    assert one.change.flows["area_ha"].sum() == pytest.approx(end.size, rel=1e-5)
    assert np.array_equal(other.change.map(2020), end)
    assert np.array_equal(other.reserve.probabilities, one.reserve.probabilities, equal_nan=True)
    pd.testing.assert_frame_equal(one.balance.totals, other.balance.totals)


@settings(max_examples=25)
@given(st.sampled_from(list(GRIDS)), st.integers(0, 359), st.booleans(), TILES, st.integers(1, 3))
def test_the_classes_areas_add_up_to_the_maps_area_on_the_ellipsoid(
    crs, degrees, mirrored, tile, count
):
    shape = (45, 60)
    at = GRIDS[crs] @ Affine.rotation(degrees) @ Affine.scale(1, -1 if mirrored else 1)
    grid, classes = Grid(shape, at, parse_crs(crs)), (noise(shape, 2, degrees) > 0) * 1
    with patch.object(tiles, "TILE_SHAPE", tile), threads.limited(count):
        areas = tally(lambda part: [classes[part.window]], [2], shape, CellMetrics(grid).areas_ha)
    columns, rows = shapely.box(0, 0, *shape[::-1]).segmentize(0.5).exterior.xy
    true = pyproj.Geod(ellps="WGS84").polygon_area_perimeter(
        *to_map(grid, rows, columns, LONGITUDE_LATITUDE)
    )
    assert areas.sum() == pytest.approx(abs(true[0]) / 1e4, rel=1e-4)
