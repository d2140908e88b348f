"""Layers whose grids differ."""

import numpy as np
import pytest
from affine import Affine
from made import (
    CRS,
    TRANSFORM,
    codes,
    county,
    notes_text,
    project,
    raster,
)
from numpy.testing import assert_allclose, assert_array_equal
from saved import tiff

import gengdi
from gengdi.core import Notes
from gengdi.geo.align import aligned
from gengdi.geo.grid import Grid, parse_crs, shape_of
from gengdi.geo.io.image import Image
from gengdi.geo.resample import resampled
from gengdi.runtime.tiles import Tile

VALUES = np.arange(1.0, 2001).reshape(40, 50)


def test_the_grid_is_that_of_most_maps_or_else_of_the_earliest(tmp_path):
    maps, moved = county()[0], TRANSFORM @ Affine.translation(0.3, 0)
    first = {2000: raster(tmp_path / "moved.tif", maps[2000], transform=moved)}
    assert gengdi.check(project(tmp_path, maps | first)).land.grid.affine == TRANSFORM
    assert gengdi.check(project(tmp_path, first | {2005: maps[2005]})).land.grid.affine == moved


@pytest.mark.parametrize(("shift", "is_aligned"), [(0.04, False), (0.06, True)])
def test_a_shift_of_a_twentieth_of_a_cell_is_rounding(tmp_path, shift, is_aligned):
    driver = tiff(tmp_path / "a", VALUES, transform=TRANSFORM @ Affine.translation(shift, 0))
    inputs = gengdi.check(project(tmp_path, drivers=driver))
    assert ("aligned" in notes_text(inputs)) == is_aligned
    assert inputs.land.drivers[0].values[:, :][0, 9] == pytest.approx(10 - shift * is_aligned)


def test_a_finer_land_map_gives_its_commonest_class(tmp_path):
    maps = county()[0]
    fine = maps[2010].repeat(3, 0).repeat(3, 1)
    fine[1::3, 1::3] = 3  # what the nearest cell would give
    last = raster(tmp_path / "fine.tif", fine, transform=TRANSFORM @ Affine.scale(1 / 3))
    land = gengdi.check(project(tmp_path, maps | {2010: last})).land
    assert_array_equal(codes(land, 2010), maps[2010])


@pytest.mark.parametrize("degrees", [0, 10, 90])
def test_a_grid_at_an_angle_is_not_blurred(degrees):
    """As Albers lies to Gauss-Krüger. Tiles are far wider than high."""
    turned = TRANSFORM @ Affine.rotation(degrees) @ Affine.translation(-20.3, -450.3)
    source = Grid((500, 450), turned, parse_crs(CRS))
    target = Grid((8, 400), TRANSFORM, parse_crs(CRS))

    def waves(grid):
        rows, columns = np.indices(shape_of(grid)) + 0.5
        x, y = grid.affine @ (columns, rows)
        return np.sin(x / 300) + np.sin(y / 300)

    values, tile = waves(source), Tile(0, 0, 8, 400)
    image = Image("", source, ("",), lambda part: np.float32(values[None, *part.window]))
    assert_allclose(aligned(image.band(0), target, False, Notes())(tile), waves(target), atol=0.03)
    assert_allclose(resampled(image, target).read(tile)[0], waves(target), atol=0.03)
